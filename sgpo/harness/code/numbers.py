"""The numbers of a source file that may be tuned, each with its range."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sgpo.errors import InputError
from sgpo.harness.code.tokens import Token, tokens_of
from sgpo.harness.tree import PROTECTED_TEXT

TUNE_MARKER = "sgpo:tune"
WIDE = 100  # a positive range of this many times its low end is searched by ratios
DIGITS = 4
_NAMED = re.compile(r"(?m)^(?:\w+ )*[A-Z][A-Z0-9_]* *(?::[^=\n]+)?= *[-+\d.eE_,\s\[\]()]*")
_BEFORE_A_SIGN = {*"=([{,:;", "return"}


@dataclass(frozen=True)
class TunableNumber:
    start: int
    end: int
    value: float
    low: float
    high: float
    whole: bool

    @property
    def position(self) -> float:
        """Within its range, from 0 to 1."""
        scale = math.log if self._by_ratios else float
        value = min(max(self.value, self.low), self.high)
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def text_at(self, position: float) -> str:
        value = self.low + position * (self.high - self.low)
        if self._by_ratios:
            value = self.low * (self.high / self.low) ** position
        if self.whole:
            return str(min(max(round(value), math.ceil(self.low)), math.floor(self.high)))
        # Enough digits to tell thousands of places in the range apart.
        unit = value if self._by_ratios else self.high - self.low
        rounded = round(value, DIGITS - 1 - math.floor(math.log10(unit)))
        return repr(float(min(max(rounded, self.low), self.high)) + 0.0)

    @property
    def _by_ratios(self) -> bool:
        return self.low > 0 and self.high / self.low >= WIDE


def tunable_numbers(path: str, source: str) -> list[TunableNumber]:
    """Those on marked lines; without any, named constants; without any, every fraction."""
    tokens = tokens_of(path, source)
    ranges = {_line(source, t): _range(path, source, t) for t in tokens if _is_mark(t)}
    kept = [found.span() for found in PROTECTED_TEXT.finditer(source)]
    numbers = [
        number
        for index, token in enumerate(tokens)
        if token.kind == "number" and not _within(kept, token)
        if math.isfinite(float((number := _signed(tokens, index))[0].text))
    ]
    if ranges:
        marked = ((token, free, ranges.get(_line(source, token))) for token, free in numbers)
        return [knob for t, free, ends in marked if ends and (knob := _knob(t, free, ends))]
    named = [found.span() for found in _NAMED.finditer(source)]
    chosen = [number for number in numbers if _within(named, number[0])]
    chosen = chosen or [number for number in numbers if not _is_whole(number[0])]
    return [knob for token, free in chosen if (knob := _knob(token, free, _around(token)))]


def with_positions(source: str, knobs: Sequence[TunableNumber], positions: Sequence[float]) -> str:
    for knob, position in reversed(list(zip(knobs, positions, strict=True))):
        source = source[: knob.start] + knob.text_at(position) + source[knob.end :]
    return source


def _signed(tokens: list[Token], index: int) -> tuple[Token, bool]:
    """With its sign, and whether it may change sign. After an operator, that might not parse."""
    token, after = tokens[index], [t.text for t in tokens[index + 1 : index + 3]]
    before = [t for t in tokens[max(index - 6, 0) : index] if t.kind != "comment"]
    if after == ["*", "*"]:
        return token, False
    if len(before) > 1 and before[-1].text == "-" and before[-2].text in _BEFORE_A_SIGN:
        return Token("number", f"-{token.text}", before[-1].start, token.end), True
    return token, bool(before) and before[-1].text in _BEFORE_A_SIGN


def _knob(token: Token, may_be_negative: bool, ends: tuple[float, float]) -> TunableNumber | None:
    low, high = ends[0] if may_be_negative else max(ends[0], 0), ends[1]
    whole = _is_whole(token) and math.floor(high) > math.ceil(low)
    return (
        TunableNumber(token.start, token.end, float(token.text), low, high, whole)
        if low < high
        else None
    )


def _around(token: Token) -> tuple[float, float]:
    value = float(token.text)
    if _is_whole(token) and value > 0:
        return math.ceil(value / 4), 4 * value
    if 0 < value < 0.01:
        return value / 30, value * 30
    reach = 2 * abs(value) or 1
    return value - reach, value + reach


def _range(path: str, source: str, mark: Token) -> tuple[float, float]:
    try:
        low, high = map(float, mark.text.partition(TUNE_MARKER)[2].split()[:2])
    except ValueError:
        low = high = 0
    if not -math.inf < low < high < math.inf:
        raise InputError(
            f"{path}, line {_line(source, mark)}: {TUNE_MARKER} needs the lowest and the highest "
            f"value, as in `{TUNE_MARKER} 0.1 10`."
        )
    return low, high


def _is_mark(token: Token) -> bool:
    return token.kind == "comment" and token.text.lstrip("#/* ").startswith(TUNE_MARKER)


def _is_whole(token: Token) -> bool:
    return token.text.lstrip("-").replace("_", "").isdigit()


def _within(spans: Sequence[tuple[int, int]], token: Token) -> bool:
    return any(start <= token.start < end for start, end in spans)


def _line(source: str, token: Token) -> int:
    return source.count("\n", 0, token.start) + 1
