"""What every proposer does, and proof that a proposer which does not is caught."""

import itertools
from dataclasses import replace
from functools import partial
from typing import get_args

import pytest

from sgpo.config import ChecksConfig, ProposerKind
from sgpo.edits.evidence import Case
from sgpo.edits.invalid import Invalid
from sgpo.edits.proposers import Proposal, ProposalInput, Proposer
from sgpo.edits.proposers.agent import AgentProposer
from sgpo.edits.proposers.choose import ConfiguredProposer
from sgpo.edits.proposers.command import CommandProposer
from sgpo.edits.proposers.examples import ExamplesProposer
from sgpo.edits.proposers.model import ModelProposer
from sgpo.edits.proposers.tune import TuneProposer
from sgpo.harness.tree import changed_paths, with_text
from sgpo.store.records import Request, Target
from tests.support.provider import tool_call
from tests.support.seams import implementations
from tests.support.trees import harness_of

HOPELESS = "Nothing can be done."
# Each value of proposer.kind: its class, and a change to its input that leaves it nothing to write.
KINDS = {
    "model": (ModelProposer, {"gradient": HOPELESS}),
    "agent": (AgentProposer, {"gradient": HOPELESS}),
    "command": (CommandProposer, {"targets": [Target(name="gone", path="no/such/folder.md")]}),
    "examples": (ExamplesProposer, {"cases": []}),
    "tune": (TuneProposer, {"targets": []}),
}


def model(request):
    if HOPELESS in str(request["messages"]):
        return "I'm sorry, I can't."
    if "tools" in request:
        mend = "sed -i 's/= 1.0/= 3.0/' solve.py; echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
        return tool_call("bash", command=mend)
    return '<append target="main">handle alpha</append>'


def assert_keeps_the_contract(propose, given, hopeless, billed):
    parent, before = dict(given.parent.tree), billed()
    proposal = propose(given)
    assert proposal.tokens == billed() - before, "it must report the tokens that it spent"
    assert given.parent.tree == parent, "it must leave the parent as it was"
    assert not isinstance(proposal.outcome, Invalid), f"it must write an edit: {proposal.outcome}"
    changed, targets = changed_paths(parent, proposal.outcome), [t.path for t in given.targets]
    assert changed == targets, "it must change its targets, and nothing else"
    assert propose(given).outcome == proposal.outcome, "it must repeat itself, for a resumed run"
    failed = propose(replace(given, **hopeless))
    assert isinstance(failed.outcome, Invalid), "it must say so when it has nothing to write"
    return proposal


@pytest.mark.parametrize("kind", KINDS)
def test_every_proposer_edits_its_target_alone_and_repeatably(toy, provider, monkeypatch, kind):
    """The contract is checked from within a run, which is what gives a proposer its input."""
    (proposer, hopeless), checked = KINDS[kind], []
    propose, provider.answer = proposer.propose, model

    def checking(self, given):
        billed = lambda: provider.billed  # noqa: E731
        checked.append(assert_keeps_the_contract(partial(propose, self), given, hopeless, billed))
        return checked[-1]

    monkeypatch.setattr(proposer, "propose", checking)
    if kind in ("agent", "tune"):
        toy.solving(kind=kind, rollouts=6, tasks=1)
    elif kind != "command":
        toy.set(proposer={"kind": kind, "command": None, "files": None})
    if kind in ("model", "agent"):
        toy.set(models={"proposer": provider.model()})
    (candidate,) = toy.one_edit().run()["candidates"]
    assert (len(checked), candidate["fault"]) == (1, None), candidate["reason"]
    assert bool(checked[0].tokens) == (kind in ("model", "agent"))


def working(given):
    return ExamplesProposer(ChecksConfig()).propose(given)


def changes_nothing(given):
    return Proposal(given.parent.tree)


def always_fails(given):
    return Proposal(Invalid("proposer failed", "always"))


def strays(given):
    return Proposal(with_text(working(given).outcome, "app.py", "pass\n"))


def edits_in_place(given):
    given.parent.tree.update(working(given).outcome)
    return Proposal(given.parent.tree)


def ignores_its_seed(given, seeds=itertools.count()):  # noqa: B008
    return working(replace(given, seed=next(seeds)))


def invents_a_bill(given):
    return working(given)._replace(tokens=10)


def hides_failure(given):
    return working(given) if given.cases else changes_nothing(given)


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [
        (changes_nothing, "change its targets"),
        (strays, "change its targets"),
        (always_fails, "write an edit"),
        (edits_in_place, "leave the parent"),
        (ignores_its_seed, "repeat itself"),
        (invents_a_bill, "report the tokens"),
        (hides_failure, "say so"),
    ],
)
def test_a_broken_proposer_fails_the_contract(broken, complaint):
    targets = [Target(name="find", path="agents/find.md")]
    cases = [Case(f"task {n}", "yes", "no", "", 0, True, []) for n in range(20)]
    given = ProposalInput(harness_of(), 1, Request(targets=targets), targets, "", cases, seed=1)
    assert_keeps_the_contract(working, given, {"cases": []}, billed=lambda: 0)
    with pytest.raises(AssertionError, match=f"it must {complaint}"):
        assert_keeps_the_contract(broken, given, {"cases": []}, billed=lambda: 0)


def test_the_contract_covers_every_proposer():
    assert set(KINDS) == set(get_args(ProposerKind))
    covered = {proposer for proposer, _ in KINDS.values()}
    # Every run above reaches its proposer through `ConfiguredProposer`.
    assert covered | {ConfiguredProposer} == implementations(Proposer, "sgpo.edits")
