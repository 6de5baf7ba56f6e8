import json

import pytest

from sgpo.errors import InputError
from sgpo.tasks.read import unused_columns

ROW = {"vars": {"message": "Hi", "tone": "dry", "want": "Hello"}, "turns": [{"text": "One"}]}


@pytest.mark.parametrize(
    ("settings", "given", "target"),
    [
        ({"input": "vars.message", "target": "vars.want"}, "Hi", "Hello"),
        ({"input": ["vars.message", "Vars.Tone"]}, {"message": "Hi", "Tone": "dry"}, None),
        ({"input": "turns.0.text"}, "One", None),
        ({"input": "vars", "target": "vars.want"}, {"message": "Hi", "tone": "dry"}, "Hello"),
        ({"input": "turns", "target": "turns.-1.text"}, [{}], "One"),
    ],
)
@pytest.mark.parametrize("name", ["t.jsonl", "t.csv"])
def test_a_path_reaches_into_a_cell_and_a_target_leaves_the_input(
    read, name, settings, given, target
):
    cells = ",".join('"' + json.dumps(cell).replace('"', '""') + '"' for cell in ROW.values())
    text = f"vars,turns\n{cells}\n" if name == "t.csv" else f"{json.dumps(ROW)}\n" * 2
    task = read(name, text, **settings)[0]
    assert (task.input, task.target) == (given, target)


def test_a_header_with_a_dot_is_still_a_header(read):
    (task,) = read("t.csv", "a.x,a.y\n1,2\n", input=["a.x", "a.y"])
    assert task.input == {"a.x": "1", "a.y": "2"}


def test_a_cell_that_paths_use_up_is_not_called_unused(read):
    tasks = read("t.json", '[{"inputs": {"q": "Hi"}, "note": "n"}]', input="inputs.q")
    assert unused_columns(tasks) == ["note"]


def test_a_wrong_path_gets_the_right_ones(read):
    with pytest.raises(
        InputError, match=r"nothing at 'vars\.text'.*one of: vars\.message, vars\.tone"
    ):
        read("t.json", json.dumps([ROW]), input="vars.text")
