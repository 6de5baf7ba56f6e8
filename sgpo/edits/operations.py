"""The edit vocabulary: every category, the level that permits it, and what it asks for."""

from typing import NamedTuple

from sgpo.config import HarnessConfig, ProposerConfig
from sgpo.store.records import Request


class Category(NamedTuple):
    """One kind of edit, and the lowest permission level that allows it."""

    scope: str
    operation: str
    level: int
    instruction: str  # {first} and {second} are the request's first two targets


VOCABULARY = {
    category.operation: category
    for category in map(Category._make, [
        ("single", "add_rule", 1, "Add one rule that prevents the commonest failure."),
        ("single", "rewrite", 1, "Rewrite the unclear instructions, and keep every duty."),
        ("single", "prune", 1, "Remove text that is redundant, misleading or distracting."),
        ("single", "reorder_steps", 1, "Put the steps in the order that the work needs."),
        ("single", "add_examples", 1,
         "Add worked examples, each as "
         "<example><user>input</user><assistant>answer</assistant></example>."),
        ("single", "tighten_output", 1, "State exactly what the output must hold, in what form."),
        ("pair", "align_fields", 2, "Make {first} send exactly the fields that {second} reads."),
        ("pair", "move_duty", 2,
         "Move one duty between {first} and {second}, to the one better placed for it."),
        ("pair", "check_handoff", 2,
         "Make {first} state what it hands over, and {second} check that it arrived whole."),
        ("group", "share_convention", 2, "Give all the targets one convention to follow."),
        ("structure", "add_agent", 3,
         "Write the instructions of a new agent, {first}, which takes over from {after}. "
         "Give it one job that no agent does well now."),
        ("structure", "remove_agent", 3, "Remove the agent {first} and every call to it."),
        ("structure", "reroute", 3, "Change the routing so that the work flows in a better order."),
        ("code", "fix", 1, "Fix the defect in {first} that causes the commonest failure."),
        ("code", "restructure", 1,
         "Change how {first} goes about its work: its method, its steps or its data."),
        ("code", "tune", 1, "Find better values for the numbers in {first}. Change only numbers."),
        ("memory", "consolidate", 1,
         "Bring the lessons of these rollouts into the experience bank, {first}: add what is new, "
         "correct what is wrong, and move what misleads under the heading `archived`."),
    ])
}  # fmt: skip


_SPECIALITIES = {"examples": ["add_examples"], "tune": ["tune"]}


# These only ever add to a rollout's cost.
COSTLY = ("add_examples", "add_agent", "check_handoff")


def operations_of(proposer: ProposerConfig) -> list[str]:
    """Return the operations that the proposer in charge of each is able to write."""
    return [o for o in VOCABULARY if o in _SPECIALITIES.get(proposer.kind_for(o), VOCABULARY)]


def applicable_categories(harness: HarnessConfig) -> list[Category]:
    """Return the categories that this harness has anything to edit for."""
    special = {"code": harness.code and harness.entry, "memory": harness.bank_path}
    return [c for c in VOCABULARY.values() if special.get(c.scope, harness.agents)]


def instruction_for(request: Request) -> str:
    """Return what a proposer is told to do, which is nothing for a free edit."""
    first, second, *_ = [*request.names, "", ""]
    category = VOCABULARY.get(request.operation or "")
    words = category.instruction if category else ""
    return words.format(first=first, second=second, after=request.after or "another")
