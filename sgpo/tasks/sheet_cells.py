"""A workbook's cell as the text that it shows."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any

from openpyxl.styles.numbers import BUILTIN_FORMATS
from xlfmt import format_value

from sgpo.tasks.limits import Unusable

# These show a date or a time as each computer's region has it.
_REGIONAL = re.compile(
    rf"{BUILTIN_FORMATS[14]}\Z|{BUILTIN_FORMATS[22]}\Z|\[\$-(F800|F400|x-sys\w+)\]", re.I
)
# The names of months, days or eras in a language other than English.
_FOREIGN = re.compile(r"\[\$-(?!\w*09\]|en)[^\]]+\].*(mmm|ddd|aaa|[gb]|e(?![+-]))", re.I)
_QUOTED_OR_DOT = re.compile(r'("[^"]*"|\\.)|\.(?!0)')


def as_shown(cell: Any) -> str:
    """Return a cell as it would be saved to CSV, so that both forms give the same tasks."""
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return Unusable(
            value,
            f"cell {cell.coordinate} holds the error {value}. Correct it, or if that is the text "
            "you mean, type an apostrophe before it",
        )
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    code = cell.number_format or "General"
    if code.lower() in ("general", "@") or _REGIONAL.match(code):
        return _unformatted(value)
    if isinstance(value, date) and _FOREIGN.match(code):
        return Unusable(
            _unformatted(value),
            f"cell {cell.coordinate} shows its date in a language or calendar that sgpo cannot "
            "write. Give it a format of digits only, or save the sheet as CSV",
        )
    if isinstance(value, date | time):  # xlfmt drops the dots of dd.mm.yyyy unless they are escaped
        code = _QUOTED_OR_DOT.sub(lambda found: found[1] or r"\.", code)
    if isinstance(value, timedelta):
        value /= timedelta(days=1)
    return str(format_value(value, code)).strip()


def _unformatted(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # all the digits that a spreadsheet keeps
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
