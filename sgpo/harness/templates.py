"""Which template dialect each prompt is in, and keeping an edit's text from breaking it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from sgpo.config.harness import DialectName
from sgpo.errors import InputError
from sgpo.harness.dialects import DIALECTS, Dialect
from sgpo.harness.formats import Agent
from sgpo.harness.formats.crewai import HEADING
from sgpo.harness.formats.detect import DATA, SOURCES, format_of, source_format_of
from sgpo.harness.layout import Harness, load_harness
from sgpo.harness.tree import Tree, matches, read_text, with_text

_FILLS_IN = re.compile(
    rb"\.format(_map)?\(|emplate|from_?[mM]essages|render|substitute|replace|compile\(| % "
)
_FORMATS = re.compile(rb"\.format(_map)?\(|PromptTemplate")
_SIGNS: dict[DialectName, str] = {  # of a dialect, in a text of which nothing else is known
    "format": r"(?<![{$])\{[^\W\d]\w*\}",
    "handlebars": r"\{\{#(if|each|unless) ",
    "jinja": r"\{%|\{\{ *[^\W\d][\w.]* *[}|]",
}


def dialect_of(harness: Harness, agent: Agent) -> Dialect:
    """Return an agent's dialect.

    It is the first of these in which the text is valid: the one in `harness.templates`; the one
    that the agent's own file shows; one in which other code fills it in; one that its placeholders
    suggest. The built-in runtime fills in nothing.
    """
    config = harness.config
    for pattern, name in config.templates.items():
        if pattern in (agent.name, f"{agent.path}:{agent.place}") or matches(pattern, agent.path):
            return DIALECTS[name]
    candidates = (DIALECTS[name] for name in _candidates(harness, agent)) if config.entry else ()
    valid = (dialect for dialect in candidates if dialect.can_read(agent.text, agent.expressions))
    return next(valid, DIALECTS["plain"])


def with_new_text_escaped(parent: Harness, tree: Tree) -> Tree:
    """Return an edited tree in which no agent's new text breaks its template.

    A tree that does not load is returned as it is, for the checks to refuse.
    """
    before = {(agent.path, agent.place): agent for agent in parent.agents.values()}
    with suppress(InputError):
        child = load_harness(parent.config, tree)
        for agent in child.agents.values():
            old = before.get((agent.path, agent.place))
            if old and old.text == agent.text:
                continue
            dialect = dialect_of(parent, old) if old else dialect_of(child, agent)
            known = dialect.placeholders(old.text, old.expressions) if old else set()
            if (text := dialect.mended(agent.text, known)) != agent.text:
                source = format_of(agent.path).write(read_text(tree, agent.path), agent, text)
                tree = with_text(tree, agent.path, source)
    return tree


def _candidates(harness: Harness, agent: Agent) -> Iterator[DialectName]:
    if agent.describes or agent.dialect not in (None, "plain") or HEADING.match(agent.text):
        yield agent.dialect or "plain"
    code = {p: f.data for p, f in harness.tree.items() if p.endswith(SOURCES)}
    uses = [*_uses_elsewhere(harness, agent, code), *filter(None, [agent.dialect])]
    yield from sorted(uses, key=lambda name: name == "plain")
    text = agent.text
    for expression in agent.expressions:
        text = text.replace(expression, "")
    for name, sign in _SIGNS.items():
        # `{name}` may just as well be filled in by a plain replacement, which needs no escapes.
        if re.search(sign, text) and (name != "format" or any(map(_FORMATS.search, code.values()))):
            yield name


def _uses_elsewhere(
    harness: Harness, agent: Agent, code: dict[str, bytes]
) -> Iterator[DialectName]:
    """Yield the dialect of each use whose code names the agent's variable, key or file."""
    keys = [key for key in agent.place.partition("#")[0].split(".") if key and not key.isdigit()]
    name = keys[-1] if keys else PurePosixPath(agent.path).name.partition(".")[0]
    words, rivals = set(re.findall(r"\w+", name)), _other_keys(harness, agent) - {*keys}
    assigns = re.compile(rb"(?m)^(export )?(const )?%s\b.{0,20}=" % re.escape(name).encode())
    homes = [path for path, data in code.items() if agent.path in code and assigns.search(data)]
    for path, data in code.items():
        if path == agent.path or not (words and name.encode() in data and _FILLS_IN.search(data)):
            continue
        if agent.path in homes and _likeliest_home(path, data, homes) != agent.path:
            continue
        with suppress(InputError):
            for use in source_format_of(path).findings(path, read_text(harness.tree, path)).uses:
                is_anothers = use.words & rivals and not use.words >= {*keys}
                if use.dialect and words <= use.words and not is_anothers:
                    yield use.dialect


def _other_keys(harness: Harness, agent: Agent) -> set[str]:
    """Return the keys in a data file under which the agent's own last key occurs."""
    if not (data := DATA.get(PurePosixPath(agent.path).suffix)):
        return set()
    values = data.values(agent.path, read_text(harness.tree, agent.path))
    twins = (value for value in values if agent.place.endswith(f".{value.keys[-1]}"))
    return {str(key) for value in twins for key in value.keys}


def _likeliest_home(user: str, code: bytes, homes: list[str]) -> str:
    """Return which of the files that assign one name another file takes it from."""

    def closeness(home: str) -> tuple[int, int]:
        named = sum(
            part.encode() in code for part in PurePosixPath(home).with_suffix("").parts[-1:]
        )
        return named, len(os.path.commonprefix([user.split("/")[:-1], home.split("/")[:-1]]))

    return max(homes, key=closeness)
