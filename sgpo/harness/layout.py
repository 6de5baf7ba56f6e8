"""What is editable in a tree: its agents, how they hand off, and its code."""

import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import PurePosixPath

from sgpo.config import HarnessConfig
from sgpo.errors import InputError
from sgpo.harness.formats import Agent, NoPrompt
from sgpo.harness.formats.crewai import crew_handoffs
from sgpo.harness.formats.detect import format_of, is_prompt_file
from sgpo.harness.routing import Routing, parse_routing
from sgpo.harness.tree import LINK, Tree, has_src_layout, matches, read_text, with_text

HOW_TO_NAME = (
    "Patterns are relative to harness.path, and git-ignored files are left out. A variable is "
    "named as app.py:SYSTEM_PROMPT, and a key as prompts.yaml:triage.system."
)


@dataclass(frozen=True)
class Harness:
    """A tree of files, with its agents, routing and editable code found. See `load_harness`."""

    config: HarnessConfig
    tree: Tree
    agents: dict[str, Agent]  # in order of path
    routing: Routing | None  # None where there is no routing file, or it is in the user's own form
    code: dict[str, str]  # each editable source file's text
    skipped: list[str]  # why each file that a pattern matches gave no agent

    @property
    def editable_paths(self) -> set[str]:
        """The files that an edit may change."""
        paths = {self.routing_path, self.config.bank_path, *(a.path for a in self.agents.values())}
        return {*filter(None, paths), *self.code}

    @cached_property
    def source_folders(self) -> list[str]:
        """The folders besides the top from which a function imports."""
        return [*(["src"] if has_src_layout(self.tree) else []), *self.config.python_path]

    @property
    def instructing(self) -> list[str]:
        """The names of the agents that are prompts, and no descriptions of tools or fields."""
        return [name for name, agent in self.agents.items() if not agent.describes]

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
        entry = (
            self.routing.entry if self.routing else next(iter(self.instructing or self.agents), "")
        )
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
        return self._crew_pairs() or list(combinations(self.instructing, 2))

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
        return (
            is_prompt_file(path) and not _is_readme(path) and bool(_patterns_for(self.config, path))
        )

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
    found, skipped = _find_agents(config, tree)
    if config.agents and not found:
        why = " ".join([*skipped[:5], HOW_TO_NAME])
        raise InputError(f"harness.agents ({', '.join(config.agents)}) matches no agent. {why}")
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
    return Harness(config, tree, agents, _routing(config, tree, agents), code, skipped)


def _find_agents(config: HarnessConfig, tree: Tree) -> tuple[list[Agent], list[str]]:
    """Return the agents, and why each other match is none. One named outright must be one."""
    found, skipped = dict[tuple[str, str], Agent](), dict[str, str]()
    for path in sorted(tree):
        for glob, place in _patterns_for(config, path):
            try:
                agents = _read_agents(tree, path, place, outright="*" not in glob)
            except InputError as reason:
                is_by_chance = isinstance(reason, NoPrompt) or (
                    path.endswith((".json", ".toml")) and not place
                )
                if tree[path].mode != LINK and not ("*" in glob and is_by_chance):
                    raise
                skipped[path] = str(reason)
                continue
            found |= {(path, agent.place): agent for agent in agents}
            if not agents:
                skipped[path] = f"{path} holds no prompt that sgpo knows as one."
    holding = {path for path, _ in found}
    return list(found.values()), [why for path, why in skipped.items() if path not in holding]


def _read_agents(tree: Tree, path: str, place: str, outright: bool) -> list[Agent]:
    if tree[path].mode == LINK:
        target = os.fsdecode(tree[path].data)
        raise NoPrompt(f"{path} is a link to {target}. Name the file itself, inside harness.path.")
    if _is_readme(path) and not outright:
        raise NoPrompt(f"{path} is a README, which counts only if it is named with no wildcard.")
    return format_of(path).read(path, read_text(tree, path), place)


def _is_readme(path: str) -> bool:
    return PurePosixPath(path).stem.lower() == "readme"


def _code(config: HarnessConfig, tree: Tree, prompt_files: set[str]) -> dict[str, str]:
    """Return the editable source files. The built-in runtime runs no code, so it has none."""
    if not config.entry:
        return {}
    code = {}
    for path in sorted(tree.keys() - prompt_files - {config.bank_path}):
        named = any(matches(pattern, path) for pattern in config.code)
        if named and tree[path].mode != LINK and not matches(config.routing or "", path):
            try:
                code[path] = read_text(tree, path)
            except InputError:  # a wildcard may well take in files that are not text
                if path in config.code:
                    raise
    return code


def _full_name(agent: Agent) -> str:
    return f"{agent.path}:{agent.place}" if agent.place else agent.path


def _split(pattern: str) -> tuple[str, str]:
    """Split a pattern such as `app.py:PROMPT` into its glob and its place."""
    glob, _, place = pattern.partition(":")
    return (pattern, "") if is_prompt_file(glob) else (glob, place)


def _patterns_for(config: HarnessConfig, path: str) -> list[tuple[str, str]]:
    """Return each glob in `harness.agents` that matches a file, with its place, which may be ""."""
    if any(special and matches(special, path) for special in (config.routing, config.bank)):
        return []
    return [(glob, place) for glob, place in map(_split, config.agents) if matches(glob, path)]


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
