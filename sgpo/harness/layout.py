"""What is editable in a tree: its agents, and how they hand off."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations

from sgpo.config import HarnessConfig
from sgpo.errors import InputError
from sgpo.harness.formats import Agent, format_of
from sgpo.harness.routing import Routing, parse_routing
from sgpo.harness.tree import LINK, Tree, matches, read_text, with_text


@dataclass(frozen=True)
class Harness:
    config: HarnessConfig
    tree: Tree
    agents: dict[str, Agent]  # in order of path
    routing: Routing | None  # None where there is no routing file, or it is in the user's own form

    @property
    def routing_path(self) -> str | None:
        return self.config.routing and self.config.routing.removeprefix("./")

    @property
    def designated(self) -> str:
        entry = self.routing.entry if self.routing else next(iter(self.agents))
        return self.config.designated or entry

    @property
    def characters(self) -> int:
        return sum(len(agent.text) for agent in self.agents.values())

    def pairs(self) -> list[tuple[str, str]]:
        """Agents joined by a handoff; any two where the graph is unknown."""
        return self.routing.edges() if self.routing else list(combinations(self.agents, 2))

    def mentions_of(self, name: str) -> list[str]:
        """The agents whose prompts name this one."""
        mention = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
        return [n for n, agent in self.agents.items() if n != name and mention.search(agent.text)]

    def path_for(self, name: str) -> str | None:
        """Where a new agent's file would go, if a pattern in `harness.agents` has room for one."""
        for pattern in self.config.agents:
            path = pattern.removeprefix("./").replace("**/", "").replace("*", name)
            if pattern.replace("**/", "").count("*") == 1 and matches(pattern, path):
                return None if path in self.tree else path
        return None

    def is_agent_path(self, path: str) -> bool:
        return _is_agent_path(self.config, path)

    def rewritten(self, name: str, text: str) -> Tree:
        agent = self.agents[name]
        source = format_of(agent.path).write(read_text(self.tree, agent.path), agent, text)
        return with_text(self.tree, agent.path, source)


def load_harness(config: HarnessConfig, tree: Tree) -> Harness:
    found = [
        agent
        for path in sorted(tree)
        if _is_agent_path(config, path) and tree[path].mode != LINK
        for agent in format_of(path).read(path, read_text(tree, path))
    ]
    if not found:
        raise InputError(
            f"harness.agents ({', '.join(config.agents)}) matches no agent in {config.path}. "
            "Patterns are relative to harness.path, and git-ignored files are left out."
        )
    repeats = Counter(agent.name for agent in found)
    named = (a if repeats[a.name] == 1 else replace(a, name=_full_name(a)) for a in found)
    agents = {agent.name: agent for agent in named}
    if config.designated and config.designated not in agents:
        raise InputError(
            f"harness.designated is {config.designated!r}. Use one of: {', '.join(agents)}."
        )
    return Harness(config, tree, agents, _routing(config, tree, agents))


def _full_name(agent: Agent) -> str:
    return f"{agent.path}:{agent.place}" if agent.place else agent.path


def _is_agent_path(config: HarnessConfig, path: str) -> bool:
    if config.routing and matches(config.routing, path):
        return False
    readme = path.rpartition("/")[2].lower().startswith("readme.")  # only when named outright
    return any(matches(p, path) and not (readme and "*" in p) for p in config.agents)


def _routing(config: HarnessConfig, tree: Tree, agents: dict[str, Agent]) -> Routing | None:
    if not config.routing:
        if not config.command and len(agents) > 1:
            raise InputError(
                f"The built-in runtime needs harness.routing to run {len(agents)} agents. "
                "Add a routing file, or set harness.command to run them your own way."
            )
        return None
    path = config.routing.removeprefix("./")
    if path not in tree:
        raise InputError(f"{path} is not in {config.path}. Add it, or correct harness.routing.")
    text = read_text(tree, path)
    try:
        routing = parse_routing(text, path)
    except InputError:
        if config.command:
            return None
        raise
    routing.check(agents, path)
    return routing
