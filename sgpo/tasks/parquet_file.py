"""Tasks as Parquet."""

import io
import json
import math
from contextlib import suppress
from datetime import date, time
from typing import Any

from sgpo.errors import InputError
from sgpo.tasks.limits import (
    MAX_NESTING,
    MAX_UNPACKED_BYTES,
    Row,
    Unusable,
    check_rows,
    nesting_error,
    unpacked_error,
)


def from_parquet(data: bytes, name: str) -> list[Row]:
    """Return a Parquet file's rows, with the values that JSON Lines would have.

    Raises:
        InputError: pyarrow is not installed, or the file is damaged or beyond a limit.
    """
    try:
        import pyarrow.parquet  # noqa: PLC0415 - large, and so an optional dependency
    except ImportError:
        raise InputError(f"{name} is a Parquet file. To read it, install sgpo[parquet].") from None
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
        check_rows(file.metadata.num_rows, name)
        if any(column.path.count(".") > MAX_NESTING for column in file.schema):
            raise nesting_error(name)
        labels = _class_labels(file.schema_arrow.metadata or {})
        records, size = [], 0
        for batch in file.iter_batches(batch_size=256):
            size += batch.nbytes
            if size > MAX_UNPACKED_BYTES:
                raise unpacked_error(name)
            records += batch.to_pylist(maps_as_pydicts="strict")
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise InputError(
            f"{name} is not a readable Parquet file ({str(error).strip()[:200]}). "
            "Download or save it again."
        ) from None
    return [
        Row(f"row {number}", {h: _cell(h, value, labels.get(h)) for h, value in record.items()})
        for number, record in enumerate(records, 1)
    ]


def _class_labels(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Return the names of the classes in each column that Hugging Face stores as numbers."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {
            header: dict(enumerate(feature["names"]))
            for header, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}


def _cell(header: str, value: Any, labels: dict[int, str] | None) -> Any:
    if labels and isinstance(value, int):
        return labels.get(value)  # -1 stands for no label
    try:
        return _as_json(value)
    except UnicodeDecodeError:
        return Unusable("", f"{header!r} holds binary data, such as a picture. Use other columns")


def _as_json(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float():
            return None if math.isnan(value) else value  # pandas's empty cell
        case dict():
            return {str(key): _as_json(inner) for key, inner in value.items()}
        case list():
            return [_as_json(inner) for inner in value]
        case bytes():  # some programs write text without saying so
            return value.decode()
        case date() | time():
            return value.isoformat()
    return str(value)
