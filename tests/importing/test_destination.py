import json

import pytest

from sgpo.config import TasksConfig, load_config
from sgpo.errors import InputError
from sgpo.project import Project
from sgpo.setup.init import Given, initialise
from sgpo.tasks.read import read_tasks
from tests.support.toy import cli


def items(*inputs, target="yes"):
    return [{"input": text, "expectedOutput": target, "datasetId": "d"} for text in inputs]


def checked(*inputs):
    return [{"vars": {"q": q}, "assert": [{"type": "contains", "value": "yes"}]} for q in inputs]


NEW = 'Ça "va"?\nOui, 007'
OLD = '{"input": "Déjà vu à Noël", "target": "no"}'


@pytest.mark.parametrize(
    ("name", "head", "tail", "encoding"),
    [
        ("t.jsonl", OLD, "", "utf-8"),
        ("t.jsonl", f"{OLD}\r\n{OLD}\r\n", "", "utf-8-sig"),
        ("t.json", f"[\n  {OLD}", "\n]\n", "utf-8"),
        ("t.json", f'{{"name": "x", "cases": [{OLD}', "]}", "utf-8"),
        ("t.yaml", "cases:\n  # mine\n  - input: old\n    target: no", "", "utf-8"),
        (
            "t.csv",
            "My tasks\r\nID;Question;;Answer\r\n1;Où est ma commande de Noël ? Elle a déjà été payée, et ça traîne.;;no",
            "",
            "cp1252",
        ),
        ("t.tsv", "input\ttarget\r\nDéjà vu\tno\r\n", "", "utf-16"),
    ],
)
def test_a_task_file_keeps_its_bytes_and_its_tasks(folder, name, head, tail, encoding):
    file = folder.write(name, (head + tail).encode(encoding))
    file.chmod(0o640)
    before = read_tasks(file, TasksConfig(path=name))
    assert folder.take(items(NEW), output=name).added == 1
    data, (*old, new) = file.read_bytes(), read_tasks(file, TasksConfig(path=name))
    assert data.startswith(head.encode(encoding)) and data.endswith(tail.encode())
    assert (old, new.input, new.target) == (before, NEW, "yes")
    assert file.stat().st_mode & 0o777 == 0o640
    again = folder.take(items(NEW.upper()), output=name)
    assert (again.added, again.repeats, again.listed, file.read_bytes()) == (0, 1, [], data)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "input,target\na,b\n", "no column for the new tasks' 'assertions'. Add that"),
        ("t.json", '{"a": {"input": "a"}, "b": {"input": "b"}}', "cannot be added to t.json.*-o"),
        ("t.yaml", "input: a\n---\ninput: b\n", "cannot be added to t.yaml.*-o"),
    ],
)
def test_a_file_that_cannot_take_them_is_left_alone(folder, name, content, message):
    file = folder.write(name, content)
    with pytest.raises(InputError, match=message):
        folder.take(checked("new"), output=name)
    assert file.read_text() == content


def test_a_formula_is_not_written_into_a_table(folder):
    folder.take(items("=1+1", "-5"), output="t.csv")
    assert (folder.path / "t.csv").read_text() == "input,target,source\n-5,yes,langfuse\n"
    assert "spreadsheet" in folder.why("=1+1")


def test_inputs_take_the_shape_and_the_place_that_the_project_has(folder):
    folder.write("sgpo.toml", '[tasks]\npath = "tasks.jsonl"\ninput = "vars.message"\n')
    folder.write("tasks.jsonl", '{"vars": {"message": "old"}, "answer": "no"}\n')
    folder.take(items({"q": "one"}, {"message": "two", "tone": "dry"}, {"a": "x", "b": "y"}))
    assert folder.rows("vars", "answer")[1:] == [({"message": m}, "yes") for m in ("one", "two")]
    assert folder.why("tone: dry") == "it is not in tasks.input"
    assert "an object with a, b, and the task file's are text" in folder.why("the whole task")


def test_a_file_without_targets_gets_none(folder):
    folder.write("tasks.jsonl", '{"input": "old"}\n')
    folder.take(items("new"))
    assert folder.rows("target", "assertions")[1] == (None, [{"type": "equals", "value": "yes"}])


def test_a_target_that_the_scorer_cannot_use_is_listed(folder):
    folder.write("sgpo.toml", '[scorer]\nkind = "number"\n')
    assert folder.take(items("new")).added == 0
    assert folder.why("'yes'") == "the number scorer cannot use it"


def test_new_checks_for_a_known_input_are_listed(folder):
    folder.take(items("old"))
    result = folder.take(items("old", target="no"))
    assert (folder.rows("target"), result.listed[0].what) == ([("yes",)], "the target no")
    assert result.listed[0].where.endswith("(task #1)")


def test_an_import_moves_no_task_and_its_assertions_drive_a_run(toy):
    def splits():
        with toy.project() as project:
            return {
                t.id: s for s in ("optimisation", "validation", "test") for t in project.splits[s]
            }

    toy.tasks([])
    toy.write("first.json", json.dumps(checked(*(f"alpha {n}" for n in range(22)))))
    toy.write("second.json", json.dumps(checked(*(f"alpha {n}" for n in range(25, 0, -1)))))
    assert toy.sgpo("import", toy.folder / "first.json", "--json").json["added"] == 22
    before = splits()
    said = toy.sgpo("import", toy.folder / "second.json").out
    assert "Added 4 tasks from promptfoo" in said and "21, not added again" in said
    assert before.items() < splits().items()
    toy.set(search={"rounds": 1, "proposals": 1, "sample": 2, "admission": "full"})
    assert toy.run()["test"]["gain"] == 1


def test_the_command_lists_what_it_left_out_as_text(folder):
    file = folder.write("a.json", [{"vars": {"q": "\x1b[2JHi"}}])
    outcome = cli("import", file, "-c", folder.path / "sgpo.toml")
    assert outcome.status == 0 and "nothing can score it" in outcome.out
    assert "\x1b" not in outcome.out and not (folder.path / "tasks.jsonl").exists()


def test_a_file_of_no_known_tool_gets_the_fix(folder):
    with pytest.raises(InputError, match="Say so with --from"):
        folder.take([{"question": "q", "answer": "a"}])


def init(folder):
    folder.write("prompt.md", "You are a helpful assistant. Answer the question.")
    guesses = initialise(folder.path / "sgpo.toml", None, Given(agents=["prompt.md"]))
    return {guess.name: guess for guess in guesses}


def test_init_imports_an_export_and_says_so(folder):
    folder.write("promptfooconfig.yaml", "prompts: ['{{q}}']\ntests: file://tests.csv\n")
    folder.write("tests.csv", "q,__expected\nA,contains: billing\nB,contains: x\nC,python: True\n")
    why = init(folder)["tasks.path"].why
    assert "2 tasks imported from promptfooconfig.yaml" in why and "2 things left out" in why
    config = load_config(folder.path)
    task = read_tasks(config.resolve(config.tasks.path), config.tasks)[0]
    assert (task.input, task.target, config.scorer.kind) == ("A", None, "exact")


def test_init_makes_no_targets_of_recorded_outputs(folder):
    folder.write("traces.json", [{"input": q, "output": "A", "htmlPath": "/"} for q in "abc"])
    path = init(folder)["tasks.path"]
    assert path.value is None and "`sgpo import traces.json` lists 3 things" in path.why


def test_init_after_an_import_uses_its_file(folder):
    folder.take(checked("a", "b"))
    guesses = init(folder)
    assert (guesses["tasks.path"].value, "tasks.target" in guesses) == ("tasks.jsonl", False)


@pytest.mark.parametrize(
    ("header", "target", "why"),
    [
        ("input,expectedOutput", "expectedOutput", "only the scorer"),
        ("input,output,reference", "reference", "only the scorer"),
        ("input,output,thumbs", None, "thumbs rates them"),
    ],
)
def test_init_knows_what_is_wanted_from_what_was_said(folder, header, target, why):
    rows = (",".join([text] * len(header.split(","))) for text in ("a", "b"))
    folder.write("cases.csv", "\n".join([header, *rows]))
    guess = init(folder)["tasks.target"]
    assert guess.value == target and why in guess.why


@pytest.mark.parametrize("order", ["init", "import, init", "init, import"])
def test_an_export_in_the_harness_enters_no_snapshot(folder, order):
    tests = checked(*(f"question {n}" for n in range(24)))
    if order == "init":
        folder.write("export0.json", tests)
    if order == "init, import":
        folder.write(
            "tasks.jsonl", '{"input": "a", "target": "b"}\n{"input": "c", "target": "d"}\n'
        )
    for step in order.split(", "):
        init(folder) if step == "init" else folder.take(tests)
    with Project(load_config(folder.path)) as project:
        assert list(project.own_harness.tree) == ["prompt.md"]
