import csv
import io
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgpo.config import ScorerConfig, TasksConfig
from sgpo.errors import InputError
from sgpo.evaluation.scorers.matching import Comparison
from sgpo.setup.scorer_discovery import guess_scorer
from sgpo.setup.task_discovery import read_task_file
from sgpo.tasks.read import read_tasks
from tests.support.services import shared_data


def test_columns_are_guessed_and_cells_stay_text(read):
    tasks = read("t.csv", 'Question,Answer,family,note\n007,NA,a,x\n"two\nlines",no,b,y\n')
    assert [(t.input, t.target, t.domain) for t in tasks] == [
        ("007", "NA", "a"),
        ("two\nlines", "no", "b"),
    ]
    assert tasks[0].metadata["note"] == "x"


def test_json_values_keep_their_structure(read):
    (task,) = read("t.jsonl", '{"input": {"a": 1}, "target": 0, "must_pass": true, "split": "dev"}')
    assert (task.input_text, task.target, task.must_pass) == ('{"a": 1}', 0, True)
    assert task.split == "validation"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "input,target\na,b\nc,\n", "line 3: 'target' is empty"),
        ("t.csv", "id,input\n1,a\n1,b\n", "line 3: the id '1' is on line 2 too"),
        ("t.csv", "input,target\na,b,c\n", "line 2: 3 cells under 2 headers"),
        ("t.csv", "input,label,answer\na,b,c\n", "'label' or 'answer'.*tasks.target"),
        ("t.csv", "foo,bar\na,b\n", "tasks.input"),
        ("t.csv", "input,split\na,later\n", "'later' is no split"),
        ("t.csv", "input,target\n", "holds no tasks"),
        ("t.jsonl", '{"input": "a"}\n{"input": \n', "line 2"),
    ],
)
def test_bad_files_get_the_place_and_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


CLEAN = [("Café, 007", "007"), ('Say "hi"\nto; all', "NA"), ("Is it?", "no")]
OBJECTS = [{"input": text, "target": target} for text, target in CLEAN]
YAML = '- input: Café, 007\n  target: 007\n- input: |-\n    Say "hi"\n    to; all\n  target: NA\n- {input: "Is it?", target: no}\n'


def table(delimiter=",", header=("input", "target")):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, lineterminator="\n").writerows([header, *CLEAN])
    return written.getvalue()


def workbook(rows=(["Cases, May"], [], ["Input", "Target"], *CLEAN)):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("cases")
    for row in rows:
        sheet.append(row)
    book.save(saved)
    return saved.getvalue()


FORMS = {
    "bom.csv": "\ufeff" + table(),
    "utf16.txt": table("\t").encode("utf-16"),
    "unmarked.tsv": table("\t").encode("utf-16-be"),
    "windows.csv": table(";").replace("\n", "\r\n").encode("cp1252"),
    "sep.csv": "sep=;\n" + table(";"),
    "title.csv": "Test cases, May\nExported today,\n\n" + table() + ",\n\n",
    "padded-title.csv": "Cases;\n;\n" + table(";"),
    "upper.CSV": table(header=(" INPUT", "Target ")),
    "list.json": json.dumps(OBJECTS, indent=2),
    "keyed.json": json.dumps({"canary": "x", "tags": ["a"], "examples": OBJECTS}),
    "lines.json": "\n\n".join(map(json.dumps, OBJECTS)),
    "array.jsonl": "\ufeff" + json.dumps(OBJECTS),
    "list.yaml": YAML,
    "keyed.yml": "name: suite\ntests:\n" + YAML,
    "book.xlsx": workbook(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_way_of_saving_gives_the_same_tasks(read, name):
    assert read(name, FORMS[name]) == read("clean.csv", table())
    assert [(task.input, task.target) for task in read(name, FORMS[name])] == CLEAN


def test_tab_separated_text_may_hold_bare_quotes(read):
    assert read("t.tsv", 'input\ttarget\n"Hi" he said\ta\n"open\tb\n')[1].input == '"open'


def test_yaml_types_only_what_json_would_write_the_same_way(read):
    cells = "[007, no, NA, 1.10, 1e3, 2024-02-01, 12:30, '5', !!str 5, True, 5, -1.5, true, ~]"
    assert read("t.yaml", f"- input: {cells}")[0].input == [
        *("007", "no", "NA", "1.10", "1e3", "2024-02-01", "12:30", "5", "5", "True"),
        *(5, -1.5, True, None),
    ]


def test_yaml_tasks_may_share_values(read):
    text = "- &a {input: a, target: &t x}\n- &b {<<: *a, input: b, group: &t g}\n"
    tasks = read("t.yaml", text + "- {<<: [*a, *b], family: *t}\n")
    assert [(t.input, t.target, t.group, t.family) for t in tasks] == [
        ("a", "x", "", ""), ("b", "x", "g", ""), ("a", "x", "g", "g"),
    ]  # fmt: skip


def test_inputs_may_be_several_columns_or_a_conversation(read):
    (task,) = read("t.csv", "context,question,answer\nc,q,a\n", input=["context", "question"])
    assert (task.input, task.target) == ({"context": "c", "question": "q"}, "a")
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    tasks = read("t.jsonl", (json.dumps({"messages": turns}) + "\n") * 2)
    assert (tasks[0].input, tasks[0].target) == (turns[:1], "Hello")


BOMB = "a0: &a0 [xxxxxxxx]\n" + "".join(
    f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "t.json",
            json.dumps([*OBJECTS, {"input": "x", "target": " "}], indent=1),
            "line 14: 'target' is empty",
        ),
        ("t.json", json.dumps([*OBJECTS, {"input": "x"}]), "line 1, task 4: 'target' is empty"),
        ("t.yaml", YAML + "- input: x\n  target:\n", "line 8: 'target' is empty"),
        ("t.yaml", "- input: a\n  input: b\n", "line 1: .*a key repeats"),
        ("t.json", json.dumps({"train": OBJECTS, "test": OBJECTS}), "lists under train, test"),
        ("t.csv", 'input,target\na,b\n"c,d\ne,f\n', "line 3: a quoted cell"),
        ("t.csv", "input,Input\na,b\n", "two columns are named"),
        ("t.yaml", "- input: a\n- input: {{ name }}\n", "line 2: .*needs quotes"),
        ("t.yaml", "- input: a\n- input: *bold\n", "line 2: .*undefined alias"),
        ("t.yaml", "- &a {input: *a}", "line 1: .*recursive"),
        ("t.yaml", "\n" + "[" * 100_000, "line 2 is beyond the limit of 50 levels"),
        ("t.yaml", "- a\n" * 1_000_100, "limit of 1,000,000 rows"),
        ("t.xlsx", workbook()[:500], "not a readable workbook"),
        ("t.json", "[" * 100_000, "limit of 50 levels"),
        (
            "t.jsonl",
            '{"input": "a"}\n{"input": ' + "[" * 60 + "]" * 60 + "}",
            "line 2 is beyond the limit of 50",
        ),
        ("t.yaml", "[" * 60 + "]" * 60, "limit of 50 levels"),
        ("t.yaml", "- " * 500 + "a", "line 1 is beyond the limit of 50 levels"),
        ("t.yaml", BOMB, "aliases expanded"),
        ("t.csv", "input,target\n" + "a,b\n" * 1_000_100, "limit of 1,000,000 rows"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_is_ambiguous_or_beyond_a_limit_is_refused(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(10**10)
    with pytest.raises(InputError, match="limit of 200 MB"):
        read_tasks(tmp_path / "t.csv", TasksConfig(path="t.csv"))


@settings(max_examples=600)
@given(
    st.sampled_from(sorted(FORMS)),
    st.integers(0, 6_000),
    st.integers(0, 40),
    st.binary(max_size=6) | st.text('"\n\t,;:{}[]-*&! \\1', max_size=6).map(str.encode),
)
def test_any_damage_gives_tasks_or_our_own_error(read, name, start, length, junk):
    data = FORMS[name] if isinstance(FORMS[name], bytes) else FORMS[name].encode()
    start %= len(data)
    try:
        assert all(
            task.input_text.strip()
            for task in read(name, data[:start] + junk + data[start + length :])
        )
    except InputError as error:
        assert name in str(error)


@pytest.mark.parametrize(
    ("path", "tasks"),
    [
        ("banking77/train.csv", 10_003), ("banking77/test.csv", 3_080), ("gsm8k/test.jsonl", 1_319),
        *((f"bbh/{name}.json", 250) for name in ("date_understanding", "sports_understanding", "word_sorting")),
    ],
)  # fmt: skip
def test_published_files_load_as_they_are_and_each_target_passes_the_guessed_scorer(path, tasks):
    found = read_task_file(shared_data(f"tasks/{path}")).tasks
    assert len(found) == tasks
    scorer = Comparison(ScorerConfig(**guess_scorer(found)[0]), found)
    for task in found:
        answer = task.target.rpartition("#### ")[2].replace(",", "")
        assert scorer.compare(task, answer)[0] == 1
        assert scorer.compare(task, "0.123")[0] == 0


@pytest.mark.parametrize(
    "row",
    [
        {"input": "a", "assertions": [{"type": "is-json"}]},
        {"input": [{"role": "user", "content": "a"}], "target": "b"},
        {"vars": {"q": "a"}, "answer": "b"},
    ],
)
def test_a_file_of_one_task_is_not_taken_for_a_container(read, row):
    (task,) = read("t.jsonl", json.dumps(row))
    assert task.input == next(iter(row.values()))


def test_a_rubric_is_never_guessed_to_be_the_input(read):
    with pytest.raises(InputError, match="clearly the input"):
        read("t.csv", "answer,rubric\na,Be kind\n")
