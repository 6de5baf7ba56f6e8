"""The numbers of a source file that may be tuned, each with its range."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sgpo.errors import InputError
from sgpo.harness.code.tokens import Token, tokens_of
from sgpo.harness.tree import PROTECTED_TEXT

TUNE_MARKER = "sgpo:tune"
LOG_SCALE_RATIO = (
    100  # a positive range with at least this ratio of its ends is searched on a log scale
)
DIGITS = 4  # significant ones, of a tuned value
_CONSTANT = re.compile(r"(?m)^(?:\w+ )*[A-Z][A-Z0-9_]* *(?::[^=\n]+)?= *[-+\d.eE_,\s\[\]()]*")
_BEFORE_A_SIGN = {*"=([{,:;", "return"}


@dataclass(frozen=True)
class TunableNumber:
    """A number in a source file, at `start:end`, and the range from `low` to `high` to search."""

    start: int
    end: int
    value: float
    low: float
    high: float
    whole: bool

    @property
    def position(self) -> float:
        """Where the value lies within its range, from 0 to 1."""
        scale = math.log if self._log_scale else float
        value = min(max(self.value, self.low), self.high)
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def text_at(self, position: float) -> str:
        """Return the source text for the value at a position from 0 to 1."""
        value = self.low + position * (self.high - self.low)
        if self._log_scale:
            value = self.low * (self.high / self.low) ** position
        if self.whole:
            return str(min(max(round(value), math.ceil(self.low)), math.floor(self.high)))
        # Enough digits to tell thousands of places in the range apart.
        unit = value if self._log_scale else self.high - self.low
        rounded = round(value, DIGITS - 1 - math.floor(math.log10(unit)))
        return repr(float(min(max(rounded, self.low), self.high)) + 0.0)

    @property
    def _log_scale(self) -> bool:
        return self.low > 0 and self.high / self.low >= LOG_SCALE_RATIO


def tunable_numbers(path: str, source: str) -> list[TunableNumber]:
    """Return the numbers of a file that may be tuned, in order.

    These are the numbers on lines marked `sgpo:tune LOW HIGH`. A file with no such line has the
    numbers of its upper-case constants tuned, and one with neither has every fraction tuned.
    Protected text is left out.

    Raises:
        InputError: A marker has no valid range.
    """
    tokens = tokens_of(path, source)
    ranges = {_line(source, t): _marked_range(path, source, t) for t in tokens if _is_marker(t)}
    kept = [found.span() for found in PROTECTED_TEXT.finditer(source)]
    numbers = [
        _with_sign(tokens, index)
        for index, token in enumerate(tokens)
        if token.kind == "number" and not _within(kept, token) and math.isfinite(float(token.text))
    ]
    if ranges:
        chosen = [number for number in numbers if _line(source, number[0]) in ranges]
    else:
        constants = [found.span() for found in _CONSTANT.finditer(source)]
        chosen = [number for number in numbers if _within(constants, number[0])]
        chosen = chosen or [number for number in numbers if not _is_whole(number[0])]
    tunables = []
    for token, may_be_negative in chosen:
        ends = ranges[_line(source, token)] if ranges else _default_range(token)
        if tunable := _tunable(token, may_be_negative, ends):
            tunables.append(tunable)
    return tunables


def with_positions(
    source: str, tunables: Sequence[TunableNumber], positions: Sequence[float]
) -> str:
    """Return the source with each number set to its position, from 0 to 1, in its range."""
    for tunable, position in reversed(list(zip(tunables, positions, strict=True))):
        source = source[: tunable.start] + tunable.text_at(position) + source[tunable.end :]
    return source


def _with_sign(tokens: list[Token], index: int) -> tuple[Token, bool]:
    """Return a number with its minus sign, and whether it may be made negative.

    After an operator, a new sign might not parse, or might change what the expression means.
    """
    token, after = tokens[index], [t.text for t in tokens[index + 1 : index + 3]]
    before = [t for t in tokens[max(index - 6, 0) : index] if t.kind != "comment"]
    if after == ["*", "*"]:
        return token, False
    if len(before) > 1 and before[-1].text == "-" and before[-2].text in _BEFORE_A_SIGN:
        return Token("number", f"-{token.text}", before[-1].start, token.end), True
    return token, bool(before) and before[-1].text in _BEFORE_A_SIGN


def _tunable(
    token: Token, may_be_negative: bool, ends: tuple[float, float]
) -> TunableNumber | None:
    low, high = ends[0] if may_be_negative else max(ends[0], 0), ends[1]
    whole = _is_whole(token) and math.floor(high) > math.ceil(low)
    return (
        TunableNumber(token.start, token.end, float(token.text), low, high, whole)
        if low < high
        else None
    )


def _default_range(token: Token) -> tuple[float, float]:
    value = float(token.text)
    if _is_whole(token) and value > 0:
        return math.ceil(value / 4), 4 * value
    if 0 < value < 0.01:
        return value / 30, value * 30
    reach = 2 * abs(value) or 1
    return value - reach, value + reach


def _marked_range(path: str, source: str, marker: Token) -> tuple[float, float]:
    try:
        low, high = map(float, marker.text.partition(TUNE_MARKER)[2].split()[:2])
    except ValueError:
        low = high = 0
    if not -math.inf < low < high < math.inf:
        raise InputError(
            f"{path}, line {_line(source, marker)}: {TUNE_MARKER} needs the lowest and the highest "
            f"value, as in `{TUNE_MARKER} 0.1 10`."
        )
    return low, high


def _is_marker(token: Token) -> bool:
    return token.kind == "comment" and token.text.lstrip("#/* ").startswith(TUNE_MARKER)


def _is_whole(token: Token) -> bool:
    return token.text.lstrip("-").replace("_", "").isdigit()


def _within(spans: Sequence[tuple[int, int]], token: Token) -> bool:
    return any(start <= token.start < end for start, end in spans)


def _line(source: str, token: Token) -> int:
    return source.count("\n", 0, token.start) + 1
