"""What every admission rule must do."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from sgpo.errors import CapReached
from sgpo.search.admission import TOO_COSTLY, Admission
from sgpo.search.admission.choose import ADMISSIONS
from sgpo.search.admission.cost import CostAdmission
from sgpo.search.baseline import measure_baseline
from sgpo.search.reserve import ReleaseReserve
from sgpo.store.records import Candidate, Request, Rollout, Round
from tests.support.evaluator import Play
from tests.support.in_memory import MAIN, append
from tests.support.seams import implementations

EFFECTS = {"better": 0.3, "same": 0, "worse": -0.3}


def noisy(prompts, kind, seed):
    return Play(0.4 + EFFECTS.get(prompts[MAIN].split()[-1], 0) + seed % 100 / 1_000)


def cheaper_if_better(prompts, kind, seed):
    """An edit saves the share of the cost that it would otherwise gain."""
    saving = EFFECTS.get(prompts[MAIN].split()[-1], 0)
    return replace(noisy(prompts, kind, seed), tokens=round(100 * (1 - saving)))


RULES = ADMISSIONS | {"cost": CostAdmission}


class NoRoomForWinners(ReleaseReserve):
    def renew(self, *contenders):
        return "tokens" if contenders else None


@pytest.fixture(params=RULES)
def round_of(request, sim):
    """Builds a run whose baseline is measured, and whose first round has these candidates."""

    def build(names, reserve=ReleaseReserve):
        for_cost = request.param == "cost"
        sim.harness = cheaper_if_better if for_cost else noisy
        sim.set(search={"goal" if for_cost else "admission": request.param, "replays": 2})
        run = closing.enter_context(sim.started())
        reserve = reserve(run.spec, run.state, run.evaluator, run.budget, 0)
        run.admission = RULES[request.param](run.spec, run.state, run.evaluator, reserve)
        measure_baseline(run.spec, run.state, run.admission, reserve)
        baseline, snapshots = run.state.run().baseline, run.project.snapshots
        run.candidates = [
            Candidate(
                run=run.state.id, round=1, slot=slot, request=Request(), stage="checked",
                snapshot=snapshots.commit(append(snapshots.read(baseline), MAIN, name), baseline, name),
            )
            for slot, name in enumerate(names, 1)
        ]  # fmt: skip
        run.state.save(*run.candidates)
        round_ = Round.model_construct(number=1, parent=baseline)
        run.evaluate = lambda: run.admission.evaluate(round_, run.state.candidates(1))
        return run

    with ExitStack() as closing:
        yield build


def test_it_finds_each_gain_and_stores_what_it_returns(round_of):
    run = round_of(["worse", "better", "same"])
    measured = run.evaluate()
    assert [c.gain for c in measured] == pytest.approx([-0.3, 0.3, 0], abs=0.06)
    assert [c.standing.score for c in measured] == pytest.approx([0.15, 0.75, 0.45], abs=0.07)
    assert [run.spec.is_enough(c.gain) for c in measured] == [False, True, False]
    assert {(c.stage, c.standing.basis) for c in measured} == {("evaluated", run.spec.fingerprint)}
    assert run.state.candidates(1) == measured


def test_it_runs_only_validation_tasks_and_counts_its_rollouts(round_of, sim):
    run = round_of(["better"])
    (measured,) = run.evaluate()
    tree = run.project.snapshots.tree_id(measured.snapshot)
    own = [rollout for rollout in sim.stored(Rollout) if rollout.tree == tree]
    assert measured.rollouts == len(own)
    assert {rollout.task for rollout in own} == {task.id for task in run.spec.splits.validation}


@pytest.mark.parametrize("round_of", ADMISSIONS, indirect=True)  # a cheaper winner always fits
def test_a_winner_whose_release_test_cannot_be_paid_for_has_no_gain(round_of):
    (measured,) = round_of(["better"], NoRoomForWinners).evaluate()
    assert (measured.gain, measured.reason) == (None, TOO_COSTLY.format(cap="tokens"))


def test_a_cap_ends_it_and_nothing_unmeasured_has_a_gain(round_of, sim):
    sim.set(budget={"rollouts": 26})
    run = round_of(["better", "worse", "same"])
    with pytest.raises(CapReached, match="rollouts"):
        run.evaluate()
    assert run.budget.spent().rollouts <= 26
    assert [candidate.gain for candidate in run.state.candidates(1)] == [None] * 3


def test_the_contract_covers_every_rule():
    assert implementations(Admission, "sgpo.search") == set(RULES.values())
