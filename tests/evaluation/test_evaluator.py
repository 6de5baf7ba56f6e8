"""What every evaluator must do. Both run a harness that gets alpha right and crashes on gamma."""

from contextlib import ExitStack

import pytest

from sgpo.errors import CapReached, SgpoError
from sgpo.evaluation.evaluator import Trial, trials
from sgpo.search.services import open_services
from sgpo.store.records import Score, Spent
from tests.support.evaluator import Play
from tests.support.in_memory import MAIN, append, obey
from tests.support.services import eventually
from tests.support.toy import APP, KINDS


@pytest.fixture(params=["sandboxed", "in memory"])
def opened(request, sim):
    def build():
        project = closing.enter_context(sim.project())
        opener = open_services if request.param == "sandboxed" else sim.open_services
        services = closing.enter_context(opener(project, "account"))
        return project, services.evaluator, services.budget, project.snapshot_baseline()

    sim.tasks({"input": f"{KINDS[n % 3]} {n}", "target": "yes"} for n in range(24))
    sim.write(f"harness/{MAIN}", "handle alpha\n")
    sim.write("harness/app.sh", APP.replace("; if", "; [ $kind = gamma ] && exit 1; if"))
    sim.harness = lambda p, kind, s: Play(1, error="crash") if kind == "gamma" else obey(p, kind, s)
    with ExitStack() as closing:
        yield build


def test_results_come_in_the_order_of_the_trials_and_a_crash_scores_lowest(opened):
    project, evaluator, _, baseline = opened()
    tree = append(project.snapshots.read(baseline), MAIN, "handle beta")
    edited, tasks = project.snapshots.commit(tree, baseline, "edit"), project.splits.optimisation
    batch = [Trial(s, task, n) for n, task in enumerate(tasks) for s in (baseline, edited)]
    results = evaluator.evaluate(batch, "optimisation")
    assert [(r.task, r.rollout.seed) for r in results] == [(t.task, t.seed) for t in batch]
    found = {
        (trial.snapshot == edited, r.task.input.split()[0], r.score.value, bool(r.rollout.error))
        for trial, r in zip(batch, results, strict=True)
    }
    assert found == {
        (False, "alpha", 1, False), (False, "beta", 0, False), (False, "gamma", 0, True),
        (True, "alpha", 1, False), (True, "beta", 1, False), (True, "gamma", 0, True),
    }  # fmt: skip


def test_a_rollout_is_paid_for_once_within_a_batch_across_batches_and_for_an_equal_tree(opened):
    project, evaluator, budget, baseline = opened()
    twin = project.snapshots.commit(project.snapshots.read(baseline), baseline, "the same tree")
    tasks = project.splits.validation
    first = evaluator.submit(trials(baseline, tasks, [0]) * 2, "validation")
    second = evaluator.submit(trials(twin, tasks, [0]), "validation")
    keys = [result.rollout.key for result in second.results()]
    assert [result.rollout.key for result in first.results()] == keys * 2
    evaluator.evaluate(trials(baseline, tasks, [0]), "test")
    assert budget.spent().rollouts == len(tasks)
    evaluator.submit(trials(baseline, tasks, [1]), "validation")
    evaluator.drain()
    assert budget.spent().rollouts == 2 * len(tasks)


def test_what_is_stored_serves_only_its_own_occasion_and_only_until_it_is_voided(opened):
    project, evaluator, budget, baseline = opened()
    trial, identity = Trial(baseline, project.splits.validation[0], 7), evaluator.identity
    assert evaluator.stored(trial) is None
    (result,) = evaluator.evaluate([trial], "validation")
    assert evaluator.stored(trial) == (result.rollout, result.score)
    assert evaluator.stored(trial._replace(occasion="later")) is None
    evaluator.void_results()
    assert (evaluator.stored(trial), budget.spent().rollouts) == (None, 1)
    assert opened()[1].identity == evaluator.identity != identity


def test_the_cap_is_claimed_for_whole_batches_in_the_order_of_submission(opened, sim):
    sim.set(budget={"rollouts": 14})
    project, evaluator, budget, baseline = opened()
    budget.set_aside(Spent(rollouts=2))
    task = project.splits.validation[0]

    def submit(seeds):
        return evaluator.submit([Trial(baseline, task, seed) for seed in seeds], "validation")

    accepted = [submit(range(5)), submit(range(5, 10))]
    with pytest.raises(CapReached, match="rollouts"):
        submit(range(10, 13))
    accepted += [submit(range(8, 12)), submit(range(12))]
    assert [len(batch.results()) for batch in accepted] == [5, 5, 4, 12]
    assert budget.spent().rollouts == 12


def test_optimisation_rollouts_have_a_cap_of_their_own(opened, sim):
    sim.set(budget={"optimisation_rollouts": 3})
    project, evaluator, _, baseline = opened()
    batch = trials(baseline, project.splits.optimisation[:4], [0])
    with pytest.raises(CapReached, match="optimisation_rollouts"):
        evaluator.submit(batch, "optimisation")
    assert len(evaluator.evaluate(batch, "validation")) == 4


def test_a_scorers_failure_is_raised_with_the_results_and_is_never_a_score(opened, sim):
    def broken(answer, task):
        raise SgpoError("The scorer failed.")

    sim.scoring("sys.exit(3)").scored_by("broken", broken)
    project, evaluator, _, baseline = opened()
    batch = evaluator.submit(trials(baseline, project.splits.validation, [0]), "validation")
    with pytest.raises(SgpoError, match="scorer"):
        batch.results()


def test_the_identity_changes_with_the_scorer_and_not_with_the_budget(opened, sim):
    first = opened()[1].identity
    sim.set(budget={"rollouts": 99})
    assert opened()[1].identity == first
    sim.set(scorer={"kind": "contains"}).scored_by("contains", None)
    assert opened()[1].identity != first


def test_a_slow_rollout_holds_up_no_later_batch_in_the_sandbox(toy, tmp_path):
    gate = tmp_path / "gate"
    wait = f"[ $SGPO_SEED = 0 ] && touch {gate}.met && until [ -e {gate} ]; do sleep 0.05; done"
    toy.write("harness/app.sh", f"{wait}; echo yes")
    with toy.project() as project, open_services(project, "account") as services:
        baseline, task = project.snapshot_baseline(), project.splits.validation[0]
        slow = services.evaluator.submit([Trial(baseline, task, 0)], "validation")
        eventually(gate.with_suffix(".met").exists)
        later = [Trial(baseline, task, seed) for seed in range(1, 5)]
        assert len(services.evaluator.evaluate(later, "validation")) == 4
        assert not gate.exists()
        gate.touch()
        assert slow.results()[0].score.value == 1


def test_an_error_in_the_sandbox_is_raised_only_once_other_batches_have_finished(toy, tmp_path):
    begun, failed = tmp_path / "begun", tmp_path / "failed"
    slow = f"touch {begun}; until [ -e {failed} ]; do sleep 0.05; done; sleep 0.5; echo fine"
    fast = f"until [ -e {begun} ]; do sleep 0.05; done; echo poison"
    toy.write("harness/app.sh", f"if [ $SGPO_SEED = 0 ]; then {fast}; else {slow}; fi")
    toy.scoring(f"open('{failed}', 'w').close(); assert case['output'] == 'fine'; print(1)")
    with toy.project() as project, open_services(project, "account") as services:
        baseline, task = project.snapshot_baseline(), project.splits.validation[0]
        first, _ = (services.evaluator.submit([Trial(baseline, task, n)], "test") for n in (0, 1))
        with pytest.raises(SgpoError, match="scorer"):
            first.results()
        assert [score.value for score in project.database.find(Score)] == [1]
