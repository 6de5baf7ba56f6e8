"""From a request to a checked candidate."""

from sgpo.common.seeds import seed_for
from sgpo.edits.change import Change, compare
from sgpo.edits.cheats import check_cheats
from sgpo.edits.cheats.reviewer import review
from sgpo.edits.checks import check_patch, check_paths_inside
from sgpo.edits.compiler import compile_edit, targets_for_proposer
from sgpo.edits.invalid import Invalid
from sgpo.edits.proposers import Proposal, ProposalInput, Repair
from sgpo.evaluation.evaluator import Trial
from sgpo.evaluation.trace import invoked
from sgpo.search.context import Search
from sgpo.search.opening import cases_of, sample_of
from sgpo.store.history import candidates_with_tree
from sgpo.store.records import Candidate, Round
from sgpo.tasks.task import OPTIMISATION

TRIGGER_TASKS = 3  # a new agent need not be on every task's path


def generate(search: Search, candidate: Candidate) -> Candidate:
    """With the static checks, so that a repair runs beside the other candidates' proposals."""
    opened = search.round(candidate.round)
    draft = _statically_checked(search, opened, _constructed(search, candidate, repair=None))
    if draft.fault and draft.reply and _is_repairable(search, candidate):
        again = candidate.replace(repaired=draft.fault, proposal_tokens=draft.proposal_tokens)
        again = _constructed(search, again, Repair(draft.reply, draft.reason))
        draft = _statically_checked(search, opened, again)
    return draft.replace(stage="generated")


def check(search: Search, candidate: Candidate) -> Candidate:
    opened = search.round(candidate.round)
    if not candidate.fault:
        try:
            _check_siblings(search, candidate)
            parent, child = map(search.project.harness, (opened.parent, str(candidate.snapshot)))
            candidate = candidate.replace(code=(change := compare(parent, child)).code_edit)
            _review(search, opened, candidate, change)
            _check_execution(search, opened, candidate, change)
        except Invalid as invalid:
            candidate = _faulty(candidate, invalid)
    if candidate.fault:
        return candidate.replace(stage="done", outcome="invalid")
    return candidate.replace(stage="checked")


def _is_repairable(search: Search, candidate: Candidate) -> bool:
    """Whether an error message could lead to a better second attempt."""
    return search.config.proposer.kind_for(candidate.request.operation) == "model"


def _constructed(search: Search, candidate: Candidate, repair: Repair | None) -> Candidate:
    opened, request = search.round(candidate.round), candidate.request
    parent = search.project.harness(opened.parent)
    compiled = search.config.search.includes("structured")
    brief = ProposalInput(
        parent=parent,
        level=opened.level,
        request=request,
        targets=targets_for_proposer(parent, request) if compiled else request.targets,
        gradient=opened.gradient,
        cases=cases_of(search, opened),
        seed=seed_for(search.salt, candidate.round, candidate.slot, bool(repair)),
        objections=search.objections,
        repair=repair,
        snapshot=opened.parent,
    )
    tree, reply, tokens = search.proposer.propose(brief) if brief.targets else Proposal(parent.tree)
    candidate = candidate.replace(reply=reply, proposal_tokens=candidate.proposal_tokens + tokens)
    try:
        if isinstance(tree, Invalid):
            raise tree
        tree = compile_edit(parent, request, tree) if compiled else tree
        check_paths_inside(tree)
        if tree == parent.tree:
            raise Invalid("no change", "the patch changes nothing")
    except Invalid as invalid:
        return _faulty(candidate, invalid)
    return candidate.replace(snapshot=search.snapshots.commit(tree, opened.parent, str(request)))


def _statically_checked(search: Search, opened: Round, candidate: Candidate) -> Candidate:
    if not candidate.snapshot:
        return candidate
    snapshots, run = search.snapshots, search.run()
    tree_id = snapshots.tree_id(candidate.snapshot)
    try:
        request = check_patch(
            search.project.harness(opened.parent),
            snapshots.read(candidate.snapshot),
            snapshots.diff(opened.parent, candidate.snapshot),
            candidate.request,
            opened.level,
            search.rules,
        )
        if tree_id == snapshots.tree_id(run.baseline):
            raise Invalid("already tried", "this is the baseline again")
        for twin in candidates_with_tree(search.database, run, tree_id):
            if twin.run == run.id and twin.round < candidate.round:
                raise Invalid("already tried", f"a candidate in round {twin.round} was the same")
            # An earlier run's trial counts only if it was finished, and judged as it would be now.
            if twin.run != run.id and twin.standing and twin.standing.basis == search.basis:
                raise Invalid("already tried", f"a candidate in run {twin.run} was the same")
    except Invalid as invalid:
        return _faulty(candidate, invalid)
    return candidate.replace(request=request, tree=tree_id)


def _check_siblings(search: Search, candidate: Candidate) -> None:
    """Once all are generated, so that the lowest slot keeps a tree, and not the quickest."""
    if search.candidates(candidate.round, tree=str(candidate.tree))[0].slot != candidate.slot:
        raise Invalid("already tried", f"a candidate in round {candidate.round} was the same")


def _review(search: Search, opened: Round, candidate: Candidate, change: Change) -> None:
    """Before any of it runs. An optimiser that only moves numbers cannot cheat by intent."""
    if candidate.proposer == "tune":
        return
    if search.config.checks.cheats:
        check_cheats(change, search.splits.everything(), search.project.secret_names)
    if reviewer := search.resources.clients.reviewer:
        patch = search.snapshots.patch(opened.parent, str(candidate.snapshot))
        seed = seed_for(search.salt, candidate.round, candidate.slot, "review")
        review(reviewer, candidate.request, patch, cases_of(search, opened), seed)


def _check_execution(search: Search, opened: Round, candidate: Candidate, change: Change) -> None:
    """Runs tasks that the parent finished, so that a crash is the patch's own."""
    assert candidate.snapshot
    unseen = change.child.agents.keys() - change.parent.agents.keys()
    sample = sorted(sample_of(search, opened), key=lambda r: (bool(r.rollout.error), r.score.value))
    for trigger in sample[:TRIGGER_TASKS]:
        trial = Trial(candidate.snapshot, trigger.task, trigger.rollout.seed)
        rollout = search.evaluator.replay([trial], OPTIMISATION)[0].rollout
        if rollout.error:
            raise Invalid("execution", rollout.error)
        if not (unseen := {name for name in unseen if not invoked(name, rollout.trace)}):
            return
    raise Invalid("execution", f"the new agent {min(unseen)} was never invoked")


def _faulty(candidate: Candidate, invalid: Invalid) -> Candidate:
    return candidate.replace(fault=invalid.fault, reason=str(invalid))
