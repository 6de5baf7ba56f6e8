"""A task file, in whatever form it was saved, as rows that know where they start."""

import codecs
from pathlib import Path

from sgpo.config import TasksConfig
from sgpo.errors import InputError
from sgpo.harness.tree import refuse_lfs_pointer
from sgpo.tasks import tables
from sgpo.tasks.json_file import from_json
from sgpo.tasks.limits import MAX_BYTES, Row, limit_error
from sgpo.tasks.yaml_file import from_yaml

TABLES, WORKBOOKS = (".csv", ".tsv", ".tab", ".txt"), (".xlsx", ".xlsm")
JSON, YAML = (".json", ".jsonl", ".ndjson"), (".yaml", ".yml")
SUFFIXES = (*TABLES, *JSON, *YAML, *WORKBOOKS)
_BOM_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, which it starts with
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def read_rows(file: Path, config: TasksConfig) -> list[Row]:
    """Return a task file's rows, choosing the parser by its suffix.

    Raises:
        InputError: The file is missing, too large, or not in a format or encoding that sgpo reads.
    """
    suffix = file.suffix.lower()
    try:
        if file.stat().st_size > MAX_BYTES:
            raise limit_error(file.name, f"{MAX_BYTES // 10**6} MB")
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}. Check tasks.path.") from None
    refuse_lfs_pointer(file.name, data)
    if suffix not in SUFFIXES:
        raise InputError(f"{file.name}: save the tasks as one of {', '.join(SUFFIXES)}.")
    if suffix in WORKBOOKS or data.startswith(b"PK\x03\x04"):
        return tables.from_workbook(data, file.name, config)
    text = _decoded(data, file.name).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if suffix in TABLES:
        return tables.from_text(text, file.name, config)
    return (from_json if suffix in JSON else from_yaml)(text, file.name)


def _decoded(data: bytes, name: str) -> str:
    encoding = next((found for bom, found in _BOM_ENCODINGS.items() if data.startswith(bom)), None)
    if not encoding and data[:100].count(0) > len(data[:100]) / 8:  # UTF-16 without its mark
        encoding = "utf-16-le" if data[1:100:2].count(0) > data[:100:2].count(0) else "utf-16-be"
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        # Windows-1252 decodes nearly anything, and would garble a file that is mostly UTF-8.
        if not encoding and data.decode(errors="ignore").isascii():
            try:
                return data.decode("cp1252")
            except UnicodeDecodeError:
                pass
        raise InputError(
            f"{name}, line {line}: the encoding is unclear. Save it as UTF-8."
        ) from None
