"""Step 3, check: decide whether a candidate is valid, with the cheapest checks first."""

from collections.abc import Sequence

from sgpo.common.logs import get_logger
from sgpo.common.text import trim
from sgpo.edits.change import Change, compare
from sgpo.edits.cheats import check_cheats
from sgpo.edits.cheats.reviewer import review
from sgpo.edits.checks import check_patch
from sgpo.edits.invalid import Invalid
from sgpo.evaluation.evaluator import Evaluator, Trial
from sgpo.evaluation.trace import invoked
from sgpo.models.clients import ModelClients
from sgpo.search.spec import SearchSpec
from sgpo.search.state import RunState
from sgpo.search.steps.plan import Plan
from sgpo.store.history import candidates_with_tree
from sgpo.store.records import Candidate
from sgpo.tasks.task import OPTIMISATION

log = get_logger(__name__)
TRIGGER_TASKS = 3  # a new agent need not be on every task's path


def check(
    spec: SearchSpec,
    state: RunState,
    evaluator: Evaluator,
    clients: ModelClients,
    plan: Plan,
    candidate: Candidate,
    earlier: Sequence[Candidate],
) -> Candidate:
    """Store and return a generated candidate as checked, or as invalid.

    `earlier` holds the round's candidates in lower slots. Of two with the same tree, the lower slot
    keeps it, and not the one that was generated first.
    """
    try:
        if not candidate.fault:
            if any(other.tree == candidate.tree for other in earlier):
                raise _already_tried(f"a candidate in round {candidate.round} was the same")
            change = compare(plan.parent, state.harness(str(candidate.snapshot)))
            candidate = candidate.replace(code=change.code_edit)
            _review_for_cheats(spec, state, clients, plan, candidate, change)
            _check_execution(evaluator, plan, str(candidate.snapshot), change)
    except Invalid as invalid:
        candidate = with_fault(candidate, invalid)
    if candidate.fault:
        candidate = candidate.replace(stage="done", outcome="invalid")
        reason = trim(" ".join(candidate.reason.split()), 160)
        log.info(f"  {candidate.edit}: invalid, {reason}")
    else:
        candidate = candidate.replace(stage="checked")
    state.save(candidate)
    return candidate


def check_statically(
    spec: SearchSpec, state: RunState, plan: Plan, candidate: Candidate
) -> Candidate:
    """Return the candidate with its tree's id, or with the fault that its patch has.

    These checks run nothing and spend nothing: paths, targets, size, safety and novelty.
    """
    snapshots, snapshot = state.snapshots, str(candidate.snapshot)
    tree_id = snapshots.tree_id(snapshot)
    try:
        request = check_patch(
            plan.parent,
            snapshots.read(snapshot),
            snapshots.diff(plan.round.parent, snapshot),
            candidate.request,
            plan.round.level,
            spec.rules,
        )
        _check_novelty(spec, state, tree_id, candidate.round)
    except Invalid as invalid:
        return with_fault(candidate, invalid)
    return candidate.replace(request=request, tree=tree_id)


def with_fault(candidate: Candidate, invalid: Invalid) -> Candidate:
    """Return the candidate with the kind of its fault and the reason."""
    return candidate.replace(fault=invalid.fault, reason=str(invalid))


def _check_novelty(spec: SearchSpec, state: RunState, tree_id: str, number: int) -> None:
    run = state.run()
    if tree_id == state.snapshots.tree_id(run.baseline):
        raise _already_tried("this is the baseline again")
    for twin in candidates_with_tree(state.database, run, tree_id):
        if twin.run == run.id and twin.round < number:
            raise _already_tried(f"a candidate in round {twin.round} was the same")
        # An earlier run's candidate counts only if it was scored, and as it would be now.
        if twin.run != run.id and twin.standing and twin.standing.basis == spec.fingerprint:
            raise _already_tried(f"a candidate in run {twin.run} was the same")


def _already_tried(reason: str) -> Invalid:
    return Invalid("already tried", reason)


def _review_for_cheats(
    spec: SearchSpec,
    state: RunState,
    clients: ModelClients,
    plan: Plan,
    candidate: Candidate,
    change: Change,
) -> None:
    if candidate.proposer == "tune":  # it only moves numbers, and has no intent
        return
    if spec.config.checks.cheats:
        check_cheats(change, spec.splits.everything(), spec.secret_names)
    if clients.reviewer:
        patch = state.snapshots.patch(plan.round.parent, str(candidate.snapshot))
        seed = spec.seed(candidate.round, candidate.slot, "review")
        review(clients.reviewer, candidate.request, patch, plan.cases, seed)


def _check_execution(evaluator: Evaluator, plan: Plan, snapshot: str, change: Change) -> None:
    """Run the snapshot on tasks that the parent finished, so that a crash is the patch's own.

    If the parent crashes at times, so may the candidate, as long as it finishes one of these.
    """
    new_agents = change.child.agents.keys() - change.parent.agents.keys()
    finished = [result for result in plan.sample if not result.rollout.error]
    errors = []
    for trigger in (triggers := sorted(finished, key=lambda r: r.score.value)[:TRIGGER_TASKS]):
        trial = Trial(snapshot, trigger.task, trigger.rollout.seed)
        (result,) = evaluator.evaluate([trial], OPTIMISATION)
        if result.rollout.error:
            errors.append(result.rollout.error)
            if len(finished) == len(plan.sample) or len(errors) == TRIGGER_TASKS:
                raise Invalid("execution", errors[0])
            continue
        new_agents = {name for name in new_agents if not invoked(name, result.rollout.trace)}
        if not new_agents:
            return
    if len(errors) < len(triggers):
        raise Invalid("execution", f"the new agent {min(new_agents)} was never invoked")
