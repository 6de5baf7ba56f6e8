"""What differs between two harnesses, object by object."""

from collections import Counter
from dataclasses import dataclass

from sgpo.common.text import normalise
from sgpo.edits.operations import VOCABULARY
from sgpo.harness.bank import entries_of
from sgpo.harness.code.structure import depth, skeleton
from sgpo.harness.examples import split_examples
from sgpo.harness.formats import Agent
from sgpo.harness.layout import Harness
from sgpo.store.records import CodeEdit, Objection, Request, Target


@dataclass(frozen=True)
class Change:
    """The agents, routing, code and bank that differ between a parent and its child."""

    parent: Harness
    child: Harness
    edited: list[tuple[Agent, Agent]]  # before, after
    added: list[Agent]
    removed: list[Agent]
    routing: str | None  # its path, if it changed
    code: list[str]  # the files in which more than an agent's text changed
    bank: str | None  # its path, if it changed

    @property
    def targets(self) -> list[Target]:
        """Everything that changed, as a request would name it."""
        agents = [*self.added, *self.removed, *(before for before, _ in self.edited)]
        files = [
            Target(name=path, path=path) for path in (self.routing, self.bank, *self.code) if path
        ]
        return [Target(name=agent.name, path=agent.path) for agent in agents] + files

    @property
    def code_edit(self) -> CodeEdit | None:
        """The kind of code edit, with the code's new size and depth; None if no code changed."""
        if not self.code:
            return None
        before, after = self.parent.code, self.child.code
        same = all(skeleton(p, before[p]) == skeleton(p, after[p]) for p in self.code)
        return CodeEdit(
            kind="tuning" if same else "structural",
            lines=sum(bool(line.strip()) for text in after.values() for line in text.splitlines()),
            depth=max(depth(path, text) for path, text in after.items()),
        )

    @property
    def added_text(self) -> str:
        """The lines that no agent, no code and no bank had before."""
        before = [
            *(agent.text for agent in self.parent.agents.values()),
            *self.parent.code.values(),
        ]
        old = {line for text in before for line in text.splitlines()}
        written = [agent.text for agent in (*self.added, *(after for _, after in self.edited))]
        written += [self.child.code[path] for path in self.code]
        known = entries_of(self.parent.bank)
        written += [
            f"{category}: {entry}"
            for category, entry in entries_of(self.child.bank)
            if (category, entry) not in known
        ]
        return "\n".join(line for text in written for line in text.splitlines() if line not in old)

    def repeats(self, objection: Objection) -> bool:
        """Return whether this adds every line of an edit that a reviewer refused."""
        refused = [line for line in map(normalise, objection.added.splitlines()) if line]
        added = normalise(self.added_text)
        return bool(refused) and all(line in added for line in refused)

    def as_request(self) -> Request:
        """Return the request that a free edit turned out to fulfil."""
        operation = self._operation()
        return Request(scope=VOCABULARY[operation].scope, operation=operation, targets=self.targets)

    def _operation(self) -> str:
        if edit := self.code_edit:
            return "tune" if edit.kind == "tuning" else "restructure"
        if self.added:
            return "add_agent"
        if self.removed:
            return "remove_agent"
        if self.routing:
            return "reroute"
        if not self.edited:
            return "consolidate"
        if len(self.edited) > 2:
            return "share_convention"
        if len(self.edited) == 2:
            grew = {len(after.text) > len(before.text) for before, after in self.edited}
            return "move_duty" if len(grew) == 2 else "align_fields"
        return _single_operation(*(agent.text for agent in self.edited[0]))


def compare(parent: Harness, child: Harness) -> Change:
    """Return what changed from parent to child. Agents are matched by their path and place."""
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
        code=[path for path in parent.code if _code_differs(parent, child, path)],
        bank=parent.config.bank_path if parent.bank != child.bank else None,
    )


def _code_differs(parent: Harness, child: Harness, path: str) -> bool:
    if child.code.get(path, parent.code[path]) == parent.code[path]:
        return False
    return parent.protected_parts(path) is None or parent.protected_parts(
        path
    ) != child.protected_parts(path)


def _single_operation(before: str, after: str) -> str:
    if len(split_examples(after)[1]) > len(split_examples(before)[1]):
        return "add_examples"
    old, new = (Counter(filter(None, text.splitlines())) for text in (before, after))
    if old == new:
        return "reorder_steps"
    if old <= new:
        return "add_rule"
    return "prune" if new <= old else "rewrite"
