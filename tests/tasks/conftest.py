import pytest

from sgpo.config import TasksConfig
from sgpo.tasks.read import read_tasks


@pytest.fixture
def read(tmp_path):
    def read(name, content, **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_tasks(tmp_path / name, TasksConfig(path=name, **settings))

    return read
