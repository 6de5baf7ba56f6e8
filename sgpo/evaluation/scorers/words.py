"""When two texts are the same, and where a word or a number begins and ends."""

import unicodedata
from collections.abc import Iterable, Iterator

import regex

_UNSEEN = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_OTHER_WIDTH = regex.compile(r"[\p{Decomposition_Type=Wide}\p{Decomposition_Type=Narrow}]+")
_THOUGHTS = regex.compile(r"(?is)\A.*</think(?:ing)?>|<think(?:ing)?>.*")
# These scripts put no space between words, or like Korean none before a word's particles.
_UNSPACED = (
    r"\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Tibetan}\p{Line_Break=Complex_Context}"
)
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
# Matches at a place that is inside a word or a number.
_INSIDE = regex.compile(
    rf"""(?<={_LETTER}_*)(?=_*{_LETTER}) | (?<=\p{{L}}\p{{M}}*)(?=\p{{M}})
    | (?<=n)(?='t\b) | (?<=\p{{L}}')(?=(?:[tsdm]|ll|re|ve)\b)
    | (?<=\d)(?=[.,:/]\d) | (?<=\d[.,:/])(?=\d)
    | (?<=(?<!{_LETTER}|[-.)])[-−.])(?=\d)""",
    regex.V1 | regex.X,
)


def plain_forms(text: str) -> str:
    """Return the text without invisible characters, and with wide and narrow ones made plain."""
    return _OTHER_WIDTH.sub(lambda m: unicodedata.normalize("NFKC", m[0]), _UNSEEN.sub("", text))


def fold(text: str) -> str:
    """Return the text in a form that is free of case, spacing and Unicode's choices of encoding.

    Superscripts and the like stay as they are: 10² is not 102.
    """
    caseless = unicodedata.normalize("NFD", plain_forms(text)).casefold()
    return " ".join(unicodedata.normalize("NFC", caseless).split())


def fold_words(text: str) -> str:
    """Return the text as `fold` does, with one kind of apostrophe."""
    return fold(text).replace("’", "'")


def without_thoughts(text: str) -> str:
    """Return a reply without the reasoning that some models put in `<think>` tags."""
    return _THOUGHTS.sub("", text)


def whole(matches: Iterable[regex.Match[str]]) -> Iterator[regex.Match[str]]:
    """Yield the matches that neither begin nor end inside a word or a number."""
    for match in matches:
        if not any(_INSIDE.match(match.string, edge) for edge in match.span()):
            yield match


def holds_words(text: str, words: str) -> bool:
    """Return whether a text holds these whole words. Both have been through `fold_words`."""
    return any(whole(regex.finditer(regex.escape(words), text, overlapped=True)))
