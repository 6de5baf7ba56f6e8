"""Template dialects: what each takes for syntax, and how text is written so that it stays text."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass

from sgpo.config.harness import DialectName

_NEVER = "(?!)"
_FIELD = r"\{[\w.\[\]-]*(?:![rsa])?(?::[^{}\s\"']*)?\}"
_FORMAT_FIELD = r"\{[\w.\[\]-]*(?:![rsa])?(?::(?! )[^{}\n\"']*)?\}"
_NAME = r"[^\W\d]\w*"
_CONVERSION = r"%(?:\(\w+\))?[-+#0]*\d*(?:\.\d+)?[sdrfgix]"
_TAG = r"\{\{\{?[^{}\n\"]+\}?\}\}"
_JINJA_TEXT = "|".join([
    r"\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}",
    r"\{#(?:(?!\{#).)*?#\}",
    r"\{\{\s*(?:'[^'\\]*'|\"[^\"\\]*\")\s*\}\}",
])  # fmt: skip
_MUSTACHE_BRACES = "{{=<% %>=}}{{<%={{ }}=%>"  # Mustache has no escape, but can change delimiters


@dataclass(frozen=True)
class Dialect:
    """One template syntax, as regular expressions."""

    name: DialectName
    placeholder: str
    named: str  # the placeholders that nobody would write by accident
    escape: str = _NEVER  # stands for plain text
    special: str = _NEVER  # is an error, unless it starts one of the above
    escaped: str = ""  # what `special` is replaced by, for `re.sub`

    def placeholders(self, text: str, expressions: Set[str] = frozenset()) -> set[str]:
        """Return a text's placeholders, and those of these f-string expressions that it holds."""
        return {found[0] for found in self._scan(text, expressions) if found["known"]}

    def can_read(self, text: str, expressions: Set[str] = frozenset()) -> bool:
        """Return whether a text is a valid template, as far as its characters show."""
        return not any(found["special"] for found in self._scan(text, expressions))

    def as_text(self, text: str) -> str:
        """Return the template that renders as exactly this text."""
        return re.sub(self.special, self.escaped, text)

    def mended(self, text: str, known: Set[str]) -> str:
        """Escape whatever would break a template that has the `known` placeholders.

        What is escaped stays so. A new named placeholder stays too, for the checks to refuse.
        """
        kept = _any_of(known)
        tokens = re.compile(f"{kept}|{self.escape}|{self.named}|(?P<special>{self.special})", re.S)
        pieces, position = [], 0
        while found := tokens.search(text, position):
            end, written = found.end(), found[0]
            if found["special"] and self.name == "format":
                end = _closing(text, found.start())
                passage = re.split(f"({kept})", text[found.start() : end])
                passage[::2] = map(self.as_text, passage[::2])
                written = "".join(passage)
            elif found["special"]:
                written = found.expand(self.escaped)
            pieces += [text[position : found.start()], written]
            position = end
        return "".join(pieces) + text[position:]

    def _scan(self, text: str, expressions: Set[str]) -> Iterator[re.Match[str]]:
        known = f"(?P<known>{_any_of(expressions)}|{self.placeholder})"
        return re.finditer(f"{self.escape}|{known}|(?P<special>{self.special})", text, re.S)


DIALECTS = {
    dialect.name: dialect
    for dialect in (
        # Nothing is known to fill it in, so whatever looks like a placeholder is kept as one.
        Dialect("plain", r"\{\{[^{}\n\"]+\}\}|\{%[^{}\n]+%\}|\$?" + _FIELD, _NEVER),
        Dialect("format", _FORMAT_FIELD, rf"\{{{_NAME}\}}", r"\{\{|\}\}", r"[{}]", r"\g<0>\g<0>"),
        Dialect("percent", _CONVERSION, r"%\(\w+\)[sdrf]", "%%", "%", "%%"),
        Dialect("dollar", rf"\${_NAME}|\$\{{{_NAME}\}}", rf"\$\{{{_NAME}\}}", r"\$\$", r"\$", "$$"),
        Dialect(
            "jinja",
            r"\{\{.*?\}\}|\{%.*?%\}",
            r"\{\{-?\s*[^\W\d][\w.|\s]*-?\}\}|\{%-?\s*(?:end|if|el|for|set|include)[^%]*%\}",
            _JINJA_TEXT,
            r"\{(?=[{%#])",
            "{{ '{' }}",
        ),
        Dialect("mustache", _TAG, _TAG, re.escape(_MUSTACHE_BRACES), r"\{\{", _MUSTACHE_BRACES),
        Dialect("handlebars", r"\{\{\{?[^{}]+\}?\}\}", _TAG, r"\\\{\{", r"\{\{", r"\\{{"),
    )
}


def _any_of(texts: Set[str]) -> str:
    """Return a pattern for these texts. One that ends in a letter must end a word, as `$a` does."""
    ordered = sorted(texts, key=lambda text: (-len(text), text))
    whole = (re.escape(t) + (r"\b" if t[0] == "$" and t[-1] != "}" else "") for t in ordered)
    return "|".join(whole) or _NEVER


def _closing(text: str, start: int) -> int:
    """Return the end of what a brace opens. In raw JSON, `}}` closes twice and escapes nothing."""
    depth = 0
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth <= 0:
            return brace.end()
    return start + 1
