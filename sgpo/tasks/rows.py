"""A task file, in whatever form it was saved, as rows that know where they start."""

from pathlib import Path

from sgpo.common.files import decode_text, detect_encoding
from sgpo.config import TasksConfig
from sgpo.errors import InputError
from sgpo.harness.tree import refuse_lfs_pointer
from sgpo.tasks.csv_file import from_csv
from sgpo.tasks.documents import Documents, rows_of
from sgpo.tasks.json_file import from_json
from sgpo.tasks.limits import MAX_BYTES, Row, limit_error
from sgpo.tasks.parquet_file import from_parquet
from sgpo.tasks.yaml_file import from_yaml

TABLES, WORKBOOKS, PARQUET = (".csv", ".tsv", ".tab", ".txt"), (".xlsx", ".xlsm"), (".parquet",)
JSON, YAML = (".json", ".jsonl", ".ndjson"), (".yaml", ".yml")
SUFFIXES = (*TABLES, *JSON, *YAML, *WORKBOOKS, *PARQUET)


def read_rows(file: Path, config: TasksConfig) -> list[Row]:
    """Return a task file's rows, choosing the parser by its suffix.

    Raises:
        InputError: The file is missing, too large, or not in a format or encoding that sgpo reads.
    """
    return rows_in(parse(file, read_bytes(file), config), file.name)


def rows_in(content: Documents | list[Row], name: str) -> list[Row]:
    """Return the rows of what `parse` gave."""
    return rows_of(content, name) if isinstance(content, Documents) else content


def parse(file: Path, data: bytes, config: TasksConfig) -> Documents | list[Row]:
    """Return a table's rows, or the documents of JSON or YAML. It raises as `read_rows` does."""
    suffix = file.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{file.name}: save the tasks as one of {', '.join(SUFFIXES)}.")
    if suffix in PARQUET:
        return from_parquet(data, file.name)
    if _is_workbook(suffix, data):
        from sgpo.tasks.workbook import from_workbook  # noqa: PLC0415 - openpyxl is slow to import

        return from_workbook(data, file.name, config)
    try:
        text = decode_text(data, config.encoding)
    except ValueError as error:
        raise InputError(
            f"{file.name}: {error}. Name its encoding in tasks.encoding, or save it as UTF-8."
        ) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if suffix in TABLES:
        return from_csv(text, file.name, config)
    return (from_json if suffix in JSON else from_yaml)(text, file.name)


def encoding_of(file: Path, config: TasksConfig) -> str | None:
    """Return the encoding in which a task file is read, or None if no encoding matters to it."""
    data = read_bytes(file)
    if not is_text(file, data) or data.isascii():
        return None
    return config.encoding or detect_encoding(data)


def is_text(file: Path, data: bytes) -> bool:
    """Return whether a task file is read as text."""
    return not (file.suffix.lower() in PARQUET or _is_workbook(file.suffix.lower(), data))


def read_bytes(file: Path) -> bytes:
    """Return a file's bytes, or raise `InputError` if it is missing or too large."""
    try:
        if file.stat().st_size > MAX_BYTES:
            raise limit_error(file.name, f"{MAX_BYTES // 10**6} MB")
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}. Check tasks.path.") from None
    refuse_lfs_pointer(file.name, data)
    return data


def _is_workbook(suffix: str, data: bytes) -> bool:
    return suffix in WORKBOOKS or data.startswith(b"PK\x03\x04")
