"""Reading numbers as people and models write them.

A text is first cut into figures: digits, with all that is joined to them. A figure is then read
whole or not at all, so that `3:30` is never taken for 30.
"""

import re
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import regex

from sgpo.evaluation.scorers.words import plain_forms

LONGEST_FIGURE = 200
TAIL_CHARACTERS = 10_000
SENTENCE_WORDS = 6
_SCALES = {
    "hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12,
    "k": 3, "m": 6, "mn": 6, "mio": 6, "b": 9, "bn": 9, "mrd": 9,
    "tausend": 3, "millionen": 6, "millón": 6, "millones": 6, "milione": 6, "milioni": 6,
    "milhão": 6, "milhões": 6, "miljoen": 6, "milliard": 9, "milliarde": 9, "milliarden": 9,
    "тыс": 3, "млн": 6, "млрд": 9,
    "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8, "천": 3, "만": 4, "억": 8,
}  # fmt: skip
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_SIGNS = str.maketrans("−‐‑‒–﹣∕’٬٫٪×·÷", "------/''.%**/")
_REWRITES: list[tuple[str, str | Callable[[regex.Match[str]], str]]] = [
    (r"[^\D0-9]", lambda m: str(unicodedata.digit(m[0]))),
    (r"(\d?)(\p{dt=Fraction})", lambda m: f"{m[1]} {unicodedata.normalize('NFKD', m[2])}".strip()),
    ("⁄", "/"),
    (r"[⁻⁺]?[⁰¹²³⁴-⁹]+", lambda m: "^" + m[0].translate(_SUPERSCRIPTS)),
    (r"(?<=\d)\*\*(?=-?\d)", "^"),
    (r"\*\*|`|\\!|\\(?=[%$])|\^\{?\\circ\}?", ""),
    (r"\\[,; ]|\p{Zs}", " "),
    (r"\{([,.])\}", r"\1"),
    (r"\\(?:text\w*|math\w+|mbox)\{([^{}]*)\}", r"\1"),
    (r"\^[{(]([-+]?\d+)[})]", r"^\1"),
    (r"\\?\bsqrt", "√"),
    (r"\\pi\b|(?<=\d ?)pi\b", "π"),
    (r"\\(?:times|cdot)", "*"),
    (r"\\pm\b|\+/-", "±"),
    (r"(?<=\d)(?=\\[dt]?frac)", " "),
    (r"\\[dt]?frac(?|\{(-?[\d.,]+)\}\{([\d.,]+)\}|(\d)(\d))", r"\1/\2"),
    (r"\\[dt]?frac(?:\{(?:[^{}]|\{[^{}]*\})*+\}){2}", "?/0"),
    (r"(?<=\d) out of (?=\d)", "/"),
    (r"(?<=\d) and a half\b", " 1/2"),
    (r"(?<!\d )\b(?i:minus|negative) (?=\p{Sc}?\d)", "-"),
    (r"(?<=\d) ?(?i:per ?cent|pct)\b", "%"),
    (r"\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?) ?(?=-?\d)|\b[A-Z]{1,2}\$", "$"),
    (r" {2,}", " "),
]
_COMPILED_REWRITES = [(regex.compile(pattern), new) for pattern, new in _REWRITES]
_DIGITS = r"(?:\d{1,3}(?: \d{3}(?![\d/]))+|\d+|(?<![\w.])(?=\.\d))(?:[.,'_]\d+)*"
_RUN = regex.compile(_DIGITS)
_WORD_SCALE = "|".join(name for name in _SCALES if len(name) > 1)
# A small m is a unit, except after an amount of money.
_SCALE = (
    rf"(?: ?(?i:{_WORD_SCALE})s?\b|[kKM]\b|(?<=\p{{Sc}}[\d.,]+) ?[kKmMbB]\b| ?[百千万萬亿億천만억])"
)
_SIGN = r"(?:(?<![\p{Cased}\d)%\-])-\p{Sc}?|\p{Sc} ?-)"
_UNIT = r"(?:h|hours?|hrs?|min|minutes?|ft|feet|foot|lbs?|pounds?|dollars?|years?)"
_SUBUNIT = r"(?:m|mins?|minutes?|s|secs?|seconds?|in|inch|inches|oz|ounces?|cents?|months?)"
_JOINT = (
    r"(?: ?[/^*x+±] ?[-√(]*|:|[eE][-+]?|(?: |-| and )(?=\d+/\d)|-(?=\d+-\d)|(?<=\d-\d+)-| ?√[({]?"
    rf"|(?<={_SCALE}) ?| ?{_UNIT} ?(?:and )?(?=\d+ ?{_SUBUNIT}\b))"
)
_FIGURE = regex.compile(
    # Digits that belong to a name or a unit, as in H2O and m^2, are no figure.
    r"\p{Cased}(?:\^-?)?\d+(?:[.,]\d+)*(*SKIP)(*FAIL)|"
    rf"{_SIGN}?(?:√[({{]?|[π?)] ?/ ?|\)\^|\p{{Sc}}\((?=[\d.,]+\)))?"
    rf"(?=\.?\d){_DIGITS}{_SCALE}*(?:{_JOINT}(?=\.?\d){_DIGITS}{_SCALE}*)*"
    r"(?: ?[%‰π]|\^\S| ?√| (?:squared|cubed)\b)?"
)
_READABLE = regex.compile(
    rf"(?P<minus>-\p{{Sc}}?|\p{{Sc}} ?-)?(?:(?P<whole>\d+)(?: |-| and )(?=\d+/))?"
    rf"(?P<digits>{_DIGITS})"
    rf"(?: ?/ ?(?P<under>{_DIGITS})|(?:[eE]| ?[*x] ?10\^)(?P<tens>[-+]?\d{{1,3}})"
    r"|\^(?P<power>[-+]?\d{1,3}))?"
    rf"(?: ?(?P<scale>(?i:{_WORD_SCALE}|[kmb])|[百千万萬亿億천만억])s?)*(?: ?(?P<per>[%‰]))?"
)
_GROUPED = r"\d+|[1-9]\d{0,2}(?:_\d{3})+|[1-9]\d?(?:_\d\d)+_\d{3}"  # the last is India's way
_ACCOUNTANTS = regex.compile(r"\s*\((?=.*[\p{Sc}.,])\p{Sc}?[\d.,]+\)\s*")
_AROUND = regex.compile(r"^\+|^\p{Sc} ?| ?\p{Sc}$")
_ANSWER_MARK = regex.compile(r"(?i)####|=|\\boxed|answer")


class Number(NamedTuple):
    """A figure that was read."""

    written: str
    value: Fraction  # 60 for 60%
    per: int  # 100 for a percentage, and otherwise 1

    def __str__(self) -> str:
        return self.written

    def is_near(self, wanted: "Number", tolerance: float) -> bool:
        """Compare it with a target. Beside a plain number, 60% stands for 60 and for 0.6."""
        readings = [self.value * wanted.per / self.per]
        if 1 in (self.per, wanted.per):
            readings.append(self.value)
        return any(abs(value - wanted.value) <= Fraction(str(tolerance)) for value in readings)


def figures_in(text: str) -> list[str]:
    """Return the figures in the end of a text, in plain characters."""
    if _ACCOUNTANTS.fullmatch(text):  # negative in a ledger, and an aside elsewhere
        return [text.strip()]
    return [found[0] for found in _FIGURE.finditer(_plain(text))]


def answer_figure(target: str) -> str:
    """Return the figure that a target asks for: its only one, or the last of a worked solution.

    Raises:
        ValueError: It has none, or several of which none stands out.
    """
    answer = target.rpartition("####")[2]
    if not (figures := figures_in(answer)):
        raise ValueError("holds no number")
    if len(set(figures)) > 1:
        *_, before, last = _FIGURE.finditer(text := _plain(answer))
        is_marked = _ANSWER_MARK.search(text, before.end(), last.start())
        if not is_marked and len(regex.findall(r"\p{L}+", text)) < SENTENCE_WORDS:
            raise ValueError("holds several numbers; put the one that counts after ####")
    return figures[-1]


def read_number(figure: str, decimal_mark: str) -> Number | None:
    """Return a figure's value, or None unless all of it is one number.

    Args:
        figure: One of `figures_in`.
        decimal_mark: Decides only where both marks make sense, as in `1,200`.
    """
    if len(figure) > LONGEST_FIGURE or not (parts := _READABLE.fullmatch(figure)):
        return None
    value, under = (_value(parts[name] or "1", decimal_mark) for name in ("digits", "under"))
    power = int(parts["power"] or 1)
    scales = [_SCALES.get(name.casefold(), 0) for name in parts.captures("scale")]
    if value is None or not (under and all(scales)) or (power < 0 and not value):
        return None
    tens = int(parts["tens"] or 0) + sum(scales)
    value = (int(parts["whole"] or 0) + value**power / under) * Fraction(10) ** tens
    per = {"%": 100, "‰": 1_000}.get(parts["per"], 1)
    return Number(figure, -value if parts["minus"] else value, per)


def is_one_number(text: str) -> bool:
    """Return whether a text is a number and no more, apart from a sign of currency."""
    figure = _AROUND.sub("", _plain(text))
    return figures_in(figure) == [figure] and read_number(figure, ".") is not None


def decimal_marks(figure: str) -> set[str]:
    """Return the marks that could be this figure's decimal mark. `1,200` allows both."""
    runs = [run for run in _RUN.findall(figure) if "." in run or "," in run]
    return {mark for mark in ".," if runs and all(_with(mark, run) is not None for run in runs)}


def _plain(text: str) -> str:
    text = plain_forms(text[-TAIL_CHARACTERS:]).translate(_SIGNS)
    for pattern, replacement in _COMPILED_REWRITES:
        text = pattern.sub(replacement, text)
    return text


def _value(digits: str, likelier_mark: str) -> Fraction | None:
    readings = (_with(mark, digits) for mark in (likelier_mark, ".", ","))
    return next((value for value in readings if value is not None), None)


def _with(mark: str, digits: str) -> Fraction | None:
    """Return the value of digits whose decimal mark is this one, if they then make sense."""
    whole, _, decimals = digits.partition(mark)
    separators = set(re.findall(r"\D", whole))
    grouped = re.fullmatch(_GROUPED, re.sub(r"\D", "_", whole or "0"))
    if len(separators) > 1 or not grouped or not (decimals or "0").isdigit():
        return None
    return Fraction(f"{re.sub(r'[^0-9]', '', whole)}.{decimals or 0}")
