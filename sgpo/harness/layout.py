"""What is editable in a tree: its agents, how they hand off, and its code."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import PurePosixPath

from sgpo.config import HarnessConfig
from sgpo.errors import InputError
from sgpo.harness.formats import Agent
from sgpo.harness.formats.crewai import crew_handoffs
from sgpo.harness.formats.detect import format_of, is_prompt_file
from sgpo.harness.routing import Routing, parse_routing
from sgpo.harness.tree import LINK, Tree, matches, read_text, with_text

HOW_TO_NAME = (
    "Patterns are relative to harness.path, git-ignored files are left out, and a Python variable "
    "is named as app.py:SYSTEM_PROMPT."
)


@dataclass(frozen=True)
class Harness:
    """A tree of files, with its agents, routing and editable code found. See `load_harness`."""

    config: HarnessConfig
    tree: Tree
    agents: dict[str, Agent]  # in order of path
    routing: Routing | None  # None where there is no routing file, or it is in the user's own form
    code: dict[str, str]  # each editable source file's text

    @property
    def routing_path(self) -> str | None:
        return self.config.routing and self.config.routing.removeprefix("./")

    @property
    def bank(self) -> str:
        """The experience bank's text, which is empty if the file is not there yet."""
        path = self.config.bank_path
        return read_text(self.tree, path) if path and path in self.tree else ""

    @property
    def designated(self) -> str:
        """The one agent that may be edited at permission level 1."""
        entry = self.routing.entry if self.routing else next(iter(self.agents), "")
        return self.config.designated or entry

    @property
    def characters(self) -> int:
        """The length of all the agents' text together."""
        return sum(len(agent.text) for agent in self.agents.values())

    @property
    def code_characters(self) -> int:
        return sum(map(len, self.code.values()))

    def protected_parts(self, path: str) -> object:
        """Return all of a file but its agents' text, or None if it holds no agent."""
        agents = [agent for agent in self.agents.values() if agent.path == path]
        return (
            format_of(path).protected_parts(read_text(self.tree, path), agents) if agents else None
        )

    def pairs(self) -> list[tuple[str, str]]:
        """Return the (sender, receiver) pairs of agents; any two where handoffs are unknown."""
        if self.routing:
            return self.routing.edges()
        return self._crew_pairs() or list(combinations(self.agents, 2))

    def _crew_pairs(self) -> list[tuple[str, str]]:
        pairs = []
        for path in filter(re.compile(r"(^|/)tasks\.ya?ml$").search, sorted(self.tree)):
            folder = PurePosixPath(path).parent
            crew = {
                a.place: n for n, a in self.agents.items() if PurePosixPath(a.path).parent == folder
            }
            with suppress(InputError):  # some other tool's tasks.yaml
                handoffs = crew_handoffs(path, read_text(self.tree, path))
                pairs += [(crew[a], crew[b]) for a, b in handoffs if a != b and {a, b} <= set(crew)]
        return list(dict.fromkeys(pairs))

    def mentions_of(self, name: str) -> list[str]:
        """Return the other agents whose prompts name this one."""
        mention = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
        return [n for n, agent in self.agents.items() if n != name and mention.search(agent.text)]

    def path_for(self, name: str) -> str | None:
        """Return the path for a new agent's file, if a pattern in `harness.agents` has room."""
        for pattern in (p for p in self.config.agents if is_prompt_file(_split(p)[0])):
            path = pattern.removeprefix("./").replace("**/", "").replace("*", name)
            if pattern.replace("**/", "").count("*") == 1 and matches(pattern, path):
                return None if path in self.tree else path
        return None

    def unmatched_patterns(self) -> list[str]:
        """Return the patterns in `harness.agents` that match no agent."""
        paths = {agent.path for agent in self.agents.values()}
        return [
            p for p in self.config.agents if not any(matches(_split(p)[0], path) for path in paths)
        ]

    def unmatched_code_patterns(self) -> list[str]:
        """Return the patterns in `harness.code` that match no editable file."""
        return [p for p in self.config.code if not any(matches(p, path) for path in self.code)]

    def may_add(self, path: str) -> bool:
        """Return whether a new file at this path would be an agent."""
        return is_prompt_file(path) and bool(_places(self.config, path))

    def with_agent_text(self, name: str, text: str) -> Tree:
        """Return the tree with one agent's text replaced.

        Raises:
            InputError: The agent's file cannot hold this text.
        """
        agent = self.agents[name]
        source = format_of(agent.path).write(read_text(self.tree, agent.path), agent, text)
        return with_text(self.tree, agent.path, source)


def load_harness(config: HarnessConfig, tree: Tree) -> Harness:
    """Find the agents, routing and editable code in a tree.

    Args:
        config: The `[harness]` section, whose patterns say where to look.
        tree: The harness's files.

    Raises:
        InputError: Nothing is editable, a file cannot be read, or a name matches no agent.
    """
    by_place = {
        (path, agent.place): agent
        for path in sorted(tree)
        for place in (_places(config, path) if tree[path].mode != LINK else ())
        for agent in format_of(path).read(path, read_text(tree, path), place)
    }
    found = list(by_place.values())
    if config.agents and not found:
        raise InputError(
            f"harness.agents ({', '.join(config.agents)}) matches no agent. {HOW_TO_NAME}"
        )
    repeats = Counter(agent.name for agent in found)
    named = (a if repeats[a.name] == 1 else replace(a, name=_full_name(a)) for a in found)
    agents = {agent.name: agent for agent in named}
    if config.designated and config.designated not in agents:
        raise InputError(
            f"harness.designated is {config.designated!r}. Use one of: {', '.join(agents)}."
        )
    code = _code(config, tree, {agent.path for agent in found if not agent.place})
    if not (agents or code):
        raise InputError(
            f"harness.code ({', '.join(config.code)}) matches no text file. Patterns are relative "
            "to harness.path, and git-ignored files are left out."
        )
    return Harness(config, tree, agents, _routing(config, tree, agents), code)


def _code(config: HarnessConfig, tree: Tree, prompt_files: set[str]) -> dict[str, str]:
    """Return the editable source files. The built-in runtime runs no code, so it has none."""
    if not config.entry:
        return {}
    code = {}
    for path in sorted(tree.keys() - prompt_files - {config.bank_path}):
        named = any(matches(pattern, path) for pattern in config.code)
        if named and tree[path].mode != LINK and not matches(config.routing or "", path):
            with suppress(InputError):  # a pattern may well take in files that are not text
                code[path] = read_text(tree, path)
    return code


def _full_name(agent: Agent) -> str:
    return f"{agent.path}:{agent.place}" if agent.place else agent.path


def _split(pattern: str) -> tuple[str, str]:
    """Split a pattern such as `app.py:PROMPT` into its glob and its place."""
    glob, _, place = pattern.partition(":")
    return (pattern, "") if is_prompt_file(glob) else (glob, place)


def _places(config: HarnessConfig, path: str) -> list[str]:
    """Return where `harness.agents` says to look in a file. An empty place means all of it."""
    if any(special and matches(special, path) for special in (config.routing, config.bank)):
        return []
    readme = PurePosixPath(path).stem.lower() == "readme"  # only when named outright
    patterns = map(_split, config.agents)
    return [
        place for glob, place in patterns if matches(glob, path) and not (readme and "*" in glob)
    ]


def _routing(config: HarnessConfig, tree: Tree, agents: dict[str, Agent]) -> Routing | None:
    if not config.routing:
        return None
    path = config.routing.removeprefix("./")
    if path not in tree:
        raise InputError(f"{path} is not in {config.path}. Add it, or correct harness.routing.")
    text = read_text(tree, path)
    try:
        routing = parse_routing(text, path)
    except InputError:
        if config.entry:
            return None
        raise
    routing.check(agents, path)
    return routing
