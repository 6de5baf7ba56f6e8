"""What a promptfoo test refers to: other files, its variables, and `$ref`s. No code is run."""

import glob
import re
from pathlib import Path
from typing import Any

from sgpo.common.files import decode_text
from sgpo.common.text import as_text
from sgpo.errors import InputError
from sgpo.tasks.exports import Harvest, Source, read_source
from sgpo.tasks.limits import MAX_NESTING
from sgpo.tasks.rows import JSON, TABLES, YAML, read_bytes

FILE = "file://"
IS_CODE = "it is code, which sgpo never runs"
_CODE = re.compile(r"\.([cm]?[jt]s|py|rb|go|sh)(:[\w.]+)?$")
_TEXT = (*TABLES, *JSON, *YAML, ".md", ".html", ".xml", ".j2", ".sql")
_VARIABLE = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")


def files_at(path: str, source: Source) -> list[Path]:
    """Return the files that a path or a pattern in `source` names.

    Raises:
        ValueError: There is none, or they are code, or they are on another machine.
    """
    path = path.removeprefix(FILE)
    if "://" in path:
        raise ValueError("it is on another machine; save it as a file, and import that")
    if _CODE.search(path):
        raise ValueError(IS_CODE)
    folder = source.file.parent
    names = glob.glob(path, root_dir=folder, recursive=True) or glob.glob(
        glob.escape(path), root_dir=folder
    )
    if not (files := [folder / name for name in sorted(names) if (folder / name).is_file()]):
        raise ValueError(f"there is no file {path}")
    return files


def sources_at(path: str, source: Source, harvest: Harvest) -> list[Source]:
    """Parse the files at a path. It raises as `files_at` does, or `InputError` for a broken one."""
    files = files_at(path, source)
    harvest.files.update(file.resolve() for file in files)
    return [read_source(file) for file in files]


def text_of(file: Path) -> str:
    """Return a text file's contents, or raise `ValueError` if it is another kind of file."""
    if file.suffix.lower() not in _TEXT:
        raise ValueError(f"{file.name} is not a text file")
    try:
        return decode_text(read_bytes(file)).replace("\r\n", "\n").strip()
    except InputError as error:
        raise ValueError(str(error)) from None


def filled_in(value: Any, variables: dict[str, Any]) -> Any:
    """Return a value with each `{{name}}` in its text replaced.

    Raises:
        ValueError: It has a template that does more, or that names no variable.
    """
    if isinstance(value, list):
        return [filled_in(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    if re.search(r"\{\{.*\}\}|\{%.*%\}", _VARIABLE.sub("", value)):
        raise ValueError("its template does more than insert a variable")
    return _VARIABLE.sub(lambda found: as_text(_at(variables, found[1].split("."))), value)


def with_refs(value: Any, source: Source, depth: int = 0) -> Any:
    """Return a value with each `$ref` replaced by the part of the file that it points to.

    Raises:
        ValueError: They point to each other in a circle.
    """
    if depth > MAX_NESTING:
        raise ValueError("its $refs point to each other in a circle")
    if isinstance(value, list):
        return [with_refs(item, source, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    pointer = as_text(value.get("$ref"))
    try:
        part = _at(source.documents[0], pointer.split("/")[1:]) if pointer[:2] == "#/" else None
    except ValueError:
        part = None  # a JSON Schema's own
    if part is not None:
        rest = {key: inner for key, inner in value.items() if key != "$ref"}
        return with_refs(part | rest if isinstance(part, dict) else part, source, depth + 1)
    return {key: with_refs(inner, source, depth + 1) for key, inner in value.items()}


def _at(value: Any, keys: list[str]) -> Any:
    try:
        for key in keys:
            value = value[int(key) if isinstance(value, list) else key]
    except (LookupError, TypeError, ValueError):
        raise ValueError(f"the test has no variable {'.'.join(keys)}") from None
    return value
