"""Step 4, evaluate: compare the valid candidates with the incumbent on validation tasks."""

from sgpo.search.admission import Admission
from sgpo.search.steps.plan import Plan
from sgpo.store.records import Candidate


def evaluate(admission: Admission, plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """Return all the round's candidates, with the valid ones measured by the admission rule."""
    valid = [candidate for candidate in candidates if not candidate.fault]
    measured = {candidate.slot: candidate for candidate in admission.evaluate(plan.round, valid)}
    return [measured.get(candidate.slot, candidate) for candidate in candidates]
