import json

import pytest

from sgpo.config import load_config
from sgpo.errors import InputError
from sgpo.setup.init import Given, initialise
from sgpo.tasks.read import read_tasks

CHOICES = ["red", "green", "blue"]


@pytest.fixture
def after_init(tmp_path):
    def after_init(records, **settings):
        file = tmp_path / "tasks.jsonl"
        file.write_text("\n".join(map(json.dumps, records)))
        (tmp_path / "prompt.md").write_text("You are a helpful assistant. Answer the question.")
        initialise(tmp_path / "sgpo.toml", None, Given(tasks=file, agents=["prompt.md"]))
        config = load_config(tmp_path).overridden(tasks=settings)
        return [(task.input, task.target) for task in read_tasks(file, config.tasks)]

    return after_init


@pytest.mark.parametrize(
    ("record", "given", "target"),
    [
        ({"instruction": "i", "input": "x", "output": "o", "text": "i x o"}, "instruction input", "o"),
        ({"instruction": "i", "context": "c", "response": "r", "category": "qa"}, "instruction context", "r"),
        ({"instruction": "Fix", "text": "teh", "output": "the"}, "instruction text", "the"),
        ({"title": "t", "passage": "p", "question": "q", "answer": True}, "passage question", True),
        ({"question": "q", "A": "x", "B": "y", "answer": "B"}, "question A B", "B"),
        ({"question": "q", "choices": {"text": ["x"]}, "answerKey": "A"}, "question choices", "A"),
    ],
)  # fmt: skip
def test_the_harness_gets_every_part_of_the_question(after_init, record, given, target):
    assert after_init([record, record])[0] == ({key: record[key] for key in given.split()}, target)


def test_an_instruction_needs_no_input(after_init):
    records = [
        {"instruction": "a", "output": "o"},
        {"instruction": "b", "input": "x", "output": "o"},
    ]
    assert after_init(records)[0] == ({"instruction": "a", "input": ""}, "o")


def test_a_column_that_is_always_empty_or_gives_the_answer_away_is_left_out(after_init):
    record = {"instruction": "Add", "input": "", "output": "2", "text": "Add ### 2"}
    assert after_init([record, record])[0] == ("Add", "2")


def questions(answers, choices=CHOICES):
    return [{"question": "q", "subject": "art", "choices": choices, "answer": a} for a in answers]


@pytest.mark.parametrize(
    ("records", "settings", "targets"),
    [
        (questions([0, 2]), {}, ["A", "C"]),
        (questions(["0", "2"], json.dumps(CHOICES)), {}, ["A", "C"]),  # as a table has them
        (questions([0, 2]), {"choice_as": "text"}, ["red", "blue"]),
        (questions([1, 3]), {}, [1, 3]),
        (questions([0, 1], ["1", "0"]), {}, [0, 1]),
    ],
)
def test_a_position_among_choices_becomes_a_letter(after_init, records, settings, targets):
    given = {"question": "q", "choices": records[0]["choices"]}
    assert after_init(records, **settings) == [(given, target) for target in targets]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({}, "line 2: the target, 3, is no position from 0 to 2"), ({"input": "question"}, "needs a list")],
)  # fmt: skip
def test_a_position_with_no_choice_is_refused(after_init, settings, message):
    with pytest.raises(InputError, match=message):
        after_init(questions([1, 3]), choice_as="letter", **settings)
