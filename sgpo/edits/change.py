"""What differs between two harnesses, object by object."""

from collections import Counter
from dataclasses import dataclass

from sgpo.edits.vocabulary import VOCABULARY
from sgpo.harness.examples import split_examples
from sgpo.harness.formats import Agent
from sgpo.harness.layout import Harness
from sgpo.store.records import Objection, Request, Target
from sgpo.text import folded


@dataclass(frozen=True)
class Change:
    parent: Harness
    child: Harness
    edited: list[tuple[Agent, Agent]]  # before, after
    added: list[Agent]
    removed: list[Agent]
    routing: str | None  # its path, if it changed

    @property
    def targets(self) -> list[Target]:
        agents = [*self.added, *self.removed, *(before for before, _ in self.edited)]
        routing = [Target(name=self.routing, path=self.routing)] if self.routing else []
        return [Target(name=agent.name, path=agent.path) for agent in agents] + routing

    @property
    def added_text(self) -> str:
        """The lines that no agent had before."""
        old = {line for agent in self.parent.agents.values() for line in agent.text.splitlines()}
        written = [*self.added, *(after for _, after in self.edited)]
        return "\n".join(line for a in written for line in a.text.splitlines() if line not in old)

    def repeats(self, objection: Objection) -> bool:
        """Whether it adds every line that a reviewer refused."""
        refused, added = (
            [*filter(None, map(folded, objection.added.splitlines()))],
            folded(self.added_text),
        )
        return bool(refused) and all(line in added for line in refused)

    def as_request(self) -> Request:
        """The category that a free edit turned out to have."""
        operation = self._operation()
        return Request(scope=VOCABULARY[operation].scope, operation=operation, targets=self.targets)

    def _operation(self) -> str:
        if self.added or self.removed or self.routing:
            return "add_agent" if self.added else "remove_agent" if self.removed else "reroute"
        if len(self.edited) > 2:
            return "share_convention"
        if len(self.edited) == 2:
            grew = {len(after.text) > len(before.text) for before, after in self.edited}
            return "move_duty" if len(grew) == 2 else "align_fields"
        return _single_operation(*(agent.text for agent in self.edited[0]))


def compare(parent: Harness, child: Harness) -> Change:
    before, after = ({(a.path, a.place): a for a in h.agents.values()} for h in (parent, child))
    kept = [(agent, after[place]) for place, agent in before.items() if place in after]
    routing = parent.routing_path
    return Change(
        parent,
        child,
        edited=[(old, new) for old, new in kept if old != new],
        added=[agent for place, agent in after.items() if place not in before],
        removed=[agent for place, agent in before.items() if place not in after],
        routing=routing if routing and parent.tree[routing] != child.tree[routing] else None,
    )


def _single_operation(before: str, after: str) -> str:
    if len(split_examples(after)[1]) > len(split_examples(before)[1]):
        return "add_examples"
    old, new = (Counter(filter(None, text.splitlines())) for text in (before, after))
    if old == new:
        return "reorder_steps"
    return "add_rule" if old <= new else "prune" if new <= old else "rewrite"
