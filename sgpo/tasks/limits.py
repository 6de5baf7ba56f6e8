"""A row of a task file, and the limits beyond which a file is refused."""

from typing import Any, NamedTuple

from sgpo.errors import InputError

MAX_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 2 * MAX_BYTES
MAX_ROWS = 1_000_000
MAX_NESTING = 50


class Row(NamedTuple):
    """One task as the file has it: its cells by header, and where it starts."""

    place: str  # such as "line 7"
    cells: dict[str, Any]


class Unusable(str):
    """A cell's text that may be metadata but nothing else, such as `#N/A`, and the reason why."""

    reason: str

    def __new__(cls, text: str, reason: str) -> "Unusable":
        cell = super().__new__(cls, text)
        cell.reason = reason
        return cell


def limit_error(where: str, limit: str) -> InputError:
    """Return the error for a file, or a place in one, that is beyond a limit."""
    return InputError(f"{where} is beyond the limit of {limit}. Use a smaller or simpler file.")


def check_rows(rows: int, name: str) -> None:
    """Raise `InputError` if a file has too many rows."""
    if rows > MAX_ROWS:
        raise limit_error(name, f"{MAX_ROWS:,} rows")


def nesting_error(where: str) -> InputError:
    """Return the error for values that nest too deeply."""
    return limit_error(where, f"{MAX_NESTING} levels of nesting")


def unpacked_error(name: str) -> InputError:
    """Return the error for a compressed file that holds too much."""
    return limit_error(name, f"{MAX_UNPACKED_BYTES // 10**6} MB unpacked")
