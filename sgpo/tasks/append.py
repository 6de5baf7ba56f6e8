"""Adding rows to a task file, with every byte that it has left as it is."""

import codecs
import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from sgpo.common.files import decode_text, detect_encoding
from sgpo.common.text import as_text, join_with_and
from sgpo.config import TasksConfig
from sgpo.tasks.csv_file import layout_of
from sgpo.tasks.rows import TABLES, YAML, is_text

Cells = dict[str, Any]
_END_OF_LIST = re.compile(r"\s*\][\s}]*\Z")
_BYTE_ORDERS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


class LacksColumns(ValueError):
    """A table has no column for some cells of the new rows."""


def with_rows(file: Path, data: bytes, rows: Sequence[Cells], config: TasksConfig) -> bytes:
    """Return a task file's bytes with rows after its last one, in its own encoding and layout.

    The caller must read the result back, since a file may be laid out in a way that this misses.

    Raises:
        ValueError: They cannot be added. The message gives the cause.
    """
    if not is_text(file, data):
        raise ValueError("sgpo does not write to workbooks or Parquet files")
    encoding = _encoding_of(data, config)
    text = decode_text(data, encoding)
    newline = found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
    suffix, tail = file.suffix.lower(), ""
    start = "\n" if text and not text.endswith(("\n", "\r")) else ""
    if suffix in TABLES:
        added = start + _as_table(re.sub(r"\r\n?", "\n", text), file, rows, config)
    elif suffix in YAML:
        added = start + _as_yaml(text, rows)
    else:
        lines = [json.dumps(row, ensure_ascii=not encoding.startswith("utf")) for row in rows]
        if end := _end_of_list(text, suffix):
            comma = "" if text[: end.start()].endswith("[") else ","
            added, tail = comma + "\n  " + ",\n  ".join(lines), end[0]
        elif suffix == ".json" and not text.strip():
            added = "[\n  " + ",\n  ".join(lines) + "\n]\n"
        else:
            added = start + "\n".join(lines) + "\n"
    try:
        # In JSON, half of a surrogate pair can be written as an escape.
        errors = "strict" if suffix in TABLES else "backslashreplace"
        new = added.replace("\n", newline).encode(encoding, errors)
    except UnicodeEncodeError as error:
        raise ValueError(
            f"its encoding, {encoding}, has no {error.object[error.start]!r}"
        ) from None
    cut = len(data) - len(tail.encode(encoding))
    return data[:cut] + new + data[cut:]


def _encoding_of(data: bytes, config: TasksConfig) -> str:
    """Return the file's encoding, in the form that writes no BOM of its own."""
    if marked := [name for mark, name in _BYTE_ORDERS.items() if data.startswith(mark)]:
        return marked[0]
    is_plain = data.isascii() and b"\0" not in data
    found = config.encoding or (None if is_plain else detect_encoding(data)) or "utf-8"
    return codecs.lookup(found).name.removesuffix("-sig")


def _end_of_list(text: str, suffix: str) -> re.Match[str] | None:
    """Find the end of the one list that holds all the tasks. JSON Lines have none."""
    is_lines = suffix != ".json" or re.search(r"\}\s*\n\{", text)
    if is_lines and not text.lstrip().startswith("["):
        return None
    return _END_OF_LIST.match(text, len(text[: max(text.rfind("]"), 0)].rstrip()))


def _as_table(text: str, file: Path, rows: Sequence[Cells], config: TasksConfig) -> str:
    needed, out = list(dict.fromkeys(header for row in rows for header in row)), io.StringIO()
    headers = needed
    dialect: dict[str, Any] = {"delimiter": "," if file.suffix.lower() == ".csv" else "\t"}
    if text.strip():
        headers, dialect = layout_of(text, file.name, config)
    if lacking := [header for header in needed if header not in headers]:
        raise LacksColumns(join_with_and([repr(header) for header in lacking]))
    is_unquoted = dialect.get("quoting") == csv.QUOTE_NONE
    writer = csv.writer(out, lineterminator="\n", quotechar=None if is_unquoted else '"', **dialect)
    try:
        writer.writerows([] if text.strip() else [headers])
        writer.writerows([as_text(row.get(header, "")) for header in headers] for row in rows)
    except csv.Error:
        raise ValueError("it quotes no cell, and a new one has a tab or a line break") from None
    return out.getvalue()


def _as_yaml(text: str, rows: Sequence[Cells]) -> str:
    first = re.search(r"(?m)^( *)-\s", text)
    unshared = json.loads(json.dumps(rows))  # or shared values would get anchors, which may clash
    listed = yaml.safe_dump(unshared, allow_unicode=True, sort_keys=False, width=10**6)
    return re.sub(r"(?m)^(?=.)", first[1] if first else "", listed)
