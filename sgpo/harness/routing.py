"""The declarative routing file.

    entry: propose
    handoffs:
      propose: [question, idea, validate]

An agent with handoffs passes its input down that chain, each reply being the next agent's input.
It then answers from its own input and the last reply.
"""

import io
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from sgpo.errors import InputError
from sgpo.harness.tree import bom_of, newline_of
from sgpo.harness.yaml_text import parse_yaml


class Routing(NamedTuple):
    """The agent that gets the task, and the chain of agents that each caller hands off to."""

    entry: str
    handoffs: dict[str, list[str]]

    def edges(self) -> list[tuple[str, str]]:
        """Return every (sender, receiver) pair."""
        loops = ([caller, *chain, caller] for caller, chain in self.handoffs.items() if chain)
        return list(dict.fromkeys(edge for loop in loops for edge in pairwise(loop)))

    def check(self, agents: Collection[str], path: str) -> None:
        """Raise `InputError`, naming `path`, for an unknown agent or a cycle of handoffs."""
        called = (name for chain in self.handoffs.values() for name in chain)
        if unknown := sorted({self.entry, *self.handoffs, *called} - set(agents)):
            raise InputError(
                f"{path} names {unknown[0]!r}, which is no agent. Use one of: {', '.join(agents)}."
            )
        for caller in self.handoffs:
            self._refuse_cycle([caller], path)

    def _refuse_cycle(self, callers: list[str], path: str) -> None:
        for name in self.handoffs.get(callers[-1], []):
            if name in callers:
                cycle = " > ".join([*callers, name])
                raise InputError(f"{path} hands off in a circle ({cycle}). Remove one handoff.")
            self._refuse_cycle([*callers, name], path)


def parse_routing(text: str, path: str) -> Routing:
    """Parse a routing file, or raise an `InputError` that names `path`."""
    match parse_yaml(text, path):
        case {"entry": str(entry), **rest} if set(rest) <= {"handoffs"}:
            handoffs = rest.get("handoffs") or {}
            if isinstance(handoffs, dict) and all(map(_is_chain, handoffs.items())):
                return Routing(entry, handoffs)
    raise InputError(
        f"{path} is not a routing file. Write `entry: NAME`, and under `handoffs:` "
        "a list of agent names for each caller."
    )


def _is_chain(item: tuple[Any, Any]) -> bool:
    caller, chain = item
    return isinstance(chain, list) and all(isinstance(name, str) for name in [caller, *chain])


def connect(text: str, name: str, after: str) -> str:
    """Return the routing file with `name` receiving what `after` hands on.

    If `after` is in no chain, as the entry is not, `name` opens the chain that `after` calls.
    """

    def insert(document: Any) -> None:
        if not document.get("handoffs"):
            document["handoffs"] = {}
        for chain in document["handoffs"].values():
            if after in chain:
                chain.insert(chain.index(after) + 1, name)
                return
        document["handoffs"].setdefault(after, []).insert(0, name)

    return _edited(text, insert)


def disconnect(text: str, name: str) -> str:
    """Return the routing file without `name`. The agents that it called move up into its place."""

    def splice(document: Any) -> None:
        handoffs = document.get("handoffs") or {}
        called = handoffs.pop(name, [])
        for chain in handoffs.values():
            while name in chain:
                place = chain.index(name)
                del chain[place]
                for callee in reversed(called):
                    chain.insert(place, callee)

    return _edited(text, splice)


def _edited(text: str, change: Callable[[Any], None]) -> str:
    """Apply a change to the parsed YAML, keeping the file's comments, quotes and indentation."""
    from ruamel.yaml.util import load_yaml_guess_indent  # noqa: PLC0415 - rollouts never edit

    plain = text.removeprefix("\ufeff").replace("\r\n", "\n")
    yaml, written = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    document, indent, offset = load_yaml_guess_indent(plain, yaml=yaml)
    yaml.indent(mapping=offset or indent, sequence=indent, offset=offset)
    change(document)
    yaml.dump(document, written)
    edited = written.getvalue() if text.endswith("\n") else written.getvalue().rstrip("\n")
    return bom_of(text) + edited.replace("\n", newline_of(text))
