"""A row of a task file, and the limits beyond which a file is refused."""

from typing import Any, NamedTuple

from sgpo.errors import InputError

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_NESTING = 50


class Row(NamedTuple):
    place: str  # such as "line 7"
    cells: dict[str, Any]


def limit_error(where: str, limit: str) -> InputError:
    return InputError(f"{where} is beyond the limit of {limit}. Use a smaller or simpler file.")


def check_rows(rows: int, name: str) -> None:
    if rows > MAX_ROWS:
        raise limit_error(name, f"{MAX_ROWS:,} rows")


def nesting_error(where: str) -> InputError:
    return limit_error(where, f"{MAX_NESTING} levels of nesting")
