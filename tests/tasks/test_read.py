import pytest

from sgpo.config import TasksConfig
from sgpo.errors import InputError
from sgpo.tasks.read import read_tasks


@pytest.fixture
def read(tmp_path):
    def read(name, content, **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_tasks(tmp_path / name, TasksConfig(path=name, **settings))

    return read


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
