import json

import pytest

from sgpo.setup.importing import Options, import_tasks


class Folder:
    """A folder with no sgpo.toml, unless a test writes one."""

    def __init__(self, path):
        self.path = path

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def take(self, *contents, suffix=".json", output=None, **options):
        files = [self.write(f"export{n}{suffix}", c) for n, c in enumerate(contents)]
        output = output and self.path / output
        self.result = import_tasks(self.path / "sgpo.toml", files, output, Options(**options))
        return self.result

    def rows(self, *keys):
        file = self.path / "tasks.jsonl"
        rows = map(json.loads, file.read_text().splitlines() if file.exists() else ())
        return [tuple(row.get(key) for key in keys) for row in rows]

    def why(self, what):
        """The reason for which the one thing that holds these words was listed."""
        (reason,) = [left.why for left in self.result.listed if what in left.what]
        return reason


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
