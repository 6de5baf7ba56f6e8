"""Step 2, generate: have the proposer write a requested edit, and commit it as a snapshot."""

from contextlib import suppress

from sgpo.edits.change import compare
from sgpo.edits.checks import check_paths_inside
from sgpo.edits.compiler import compile_edit, targets_for_proposer
from sgpo.edits.evidence import Case
from sgpo.edits.evidence.rendering import by_kind
from sgpo.edits.invalid import Invalid
from sgpo.edits.proposers import Proposal, ProposalInput, Proposer, Repair
from sgpo.edits.titles import title_of
from sgpo.errors import InputError
from sgpo.harness.layout import load_harness
from sgpo.harness.templates import with_new_text_escaped
from sgpo.search.spec import SearchSpec
from sgpo.search.state import RunState
from sgpo.search.steps.check import check_statically, with_fault
from sgpo.search.steps.plan import Plan
from sgpo.store.records import Candidate, Request


def generate(
    spec: SearchSpec, state: RunState, proposer: Proposer, plan: Plan, candidate: Candidate
) -> Candidate:
    """Store and return the candidate with its snapshot, or with the fault that it has.

    The static checks run here already, because a model gets one chance to repair what they find.
    """
    draft = _propose(spec, state, proposer, plan, candidate, repair=None)
    is_model = spec.config.proposer.kind_for(candidate.request.operation) == "model"
    if draft.fault and draft.reply and is_model:
        again = candidate.replace(repaired=draft.fault, proposal_tokens=draft.proposal_tokens)
        draft = _propose(spec, state, proposer, plan, again, Repair(draft.reply, draft.reason))
    draft = draft.replace(stage="generated")
    state.save(draft)
    return draft


def _propose(
    spec: SearchSpec,
    state: RunState,
    proposer: Proposer,
    plan: Plan,
    candidate: Candidate,
    repair: Repair | None,
) -> Candidate:
    parent, request = plan.parent, candidate.request
    uses_compiler = spec.config.search.includes("structured")
    brief = ProposalInput(
        parent=parent,
        level=plan.round.level,
        request=request,
        targets=targets_for_proposer(parent, request) if uses_compiler else request.targets,
        gradient=plan.round.gradient,
        cases=_cases_for(spec, plan, request),
        seed=spec.seed(candidate.round, candidate.slot, bool(repair)),
        objections=spec.objections,
        repair=repair,
        snapshot=plan.round.parent,
        background=plan.background,
    )
    tree, reply, tokens, title = proposer.propose(brief) if brief.targets else Proposal(parent.tree)
    candidate = candidate.replace(reply=reply, proposal_tokens=candidate.proposal_tokens + tokens)
    if isinstance(tree, Invalid):
        return with_fault(candidate, tree)
    try:
        if uses_compiler:
            tree = compile_edit(parent, request, tree)
        check_paths_inside(tree)
        tree = with_new_text_escaped(parent, tree)
        if tree == parent.tree:
            raise Invalid("no change", "the patch changes nothing")
    except Invalid as invalid:
        return with_fault(candidate, invalid)
    if spec.config.search.includes("aimed"):
        with suppress(InputError):  # the checks refuse a tree that does not load
            change = compare(parent, load_harness(parent.config, tree))
            candidate = candidate.replace(title=title_of(change, title) if change.targets else None)
    snapshot = state.snapshots.commit(tree, plan.round.parent, candidate.edit)
    return check_statically(spec, state, plan, candidate.replace(snapshot=snapshot))


def _cases_for(spec: SearchSpec, plan: Plan, request: Request) -> list[Case]:
    """Return the round's cases. For a model, each kind comes early, and a cause's own first."""
    if (
        spec.config.proposer.kind_for(request.operation) not in ("model", "agent")
        and not request.cases
    ):
        return plan.cases
    return sorted(by_kind(plan.cases), key=lambda case: case.number not in request.cases)
