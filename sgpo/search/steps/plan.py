"""What the request step hands to the rest of a round."""

from dataclasses import dataclass

from sgpo.edits.evidence import Background, Case
from sgpo.harness.layout import Harness
from sgpo.store.records import Candidate, Round
from sgpo.store.scored import ScoredRollout


@dataclass(frozen=True)
class Plan:
    """A round's parent, the evidence about it, and the edits that are requested."""

    round: Round
    parent: Harness
    sample: list[ScoredRollout]  # the parent on optimisation tasks
    cases: list[Case]  # the same as a proposer sees them, worst first
    background: Background
    candidates: list[Candidate]  # one for each request; further along in a resumed round
