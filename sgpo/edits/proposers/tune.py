"""CMA-ES searches one file's numbers, on optimisation tasks. No model is needed."""

import math
from dataclasses import dataclass
from random import Random

import numpy as np

from sgpo.edits.invalid import Invalid
from sgpo.edits.proposers import Proposal, ProposalInput
from sgpo.edits.proposers.trial_budget import TrialBudget
from sgpo.edits.request import is_tunable
from sgpo.evaluation.evaluator import mean_score
from sgpo.evaluation.resources import RunResources
from sgpo.harness.code.numbers import tunable_numbers, with_positions
from sgpo.harness.tree import Tree, with_text
from sgpo.project import Project

# First steps, as shares of each range. Wide ones leave a plateau, and narrow ones polish.
REACHES = (0.4, 0.25, 0.1)
FINALISTS, FINAL_SHARE = 3, 0.25  # the best of many noisy scores is partly luck, so try them again


@dataclass(frozen=True)
class TuneProposer:
    project: Project
    resources: RunResources

    def propose(self, brief: ProposalInput) -> Proposal:
        parent, rng = brief.parent, Random(brief.seed)
        paths = [t.path for t in brief.targets if t.path in parent.code]
        if not (paths := [path for path in paths if is_tunable(parent, path)]):
            return Proposal(Invalid("no change", "there is no number to tune"))
        path, tryouts = rng.choice(paths), TrialBudget(self.project, self.resources, brief)
        tasks = min(self.project.config.proposer.tasks, tryouts.most_tasks)
        final = 0
        if tasks < tryouts.most_tasks:
            final = min(int(tryouts.left * FINAL_SHARE) // FINALISTS, tryouts.most_tasks)
        settings = (tryouts.left - final * FINALISTS) // tasks
        scores = _searched(brief, path, tryouts, settings, tasks, rng)
        best = sorted(scores, key=lambda text: -scores[text])[: FINALISTS if final else 1]
        trees = [with_text(parent.tree, path, text) for text in best]
        if final:
            again = map(mean_score, tryouts.run(trees, tryouts.next_tasks(final)))
            totals = [tasks * scores[text] + final * n for text, n in zip(best, again, strict=True)]
            return Proposal(trees[totals.index(max(totals))])
        return Proposal(trees[0])


def _searched(
    brief: ProposalInput, path: str, tryouts: TrialBudget, settings: int, tasks: int, rng: Random
) -> dict[str, float]:
    """Each text that was tried, and its score. A generation shares its tasks."""
    from cmaes import CMA  # noqa: PLC0415 - slow to import

    source = brief.parent.code[path]
    knobs = tunable_numbers(path, source)
    usual = 4 + int(3 * math.log(len(knobs)))
    optimiser = CMA(
        mean=np.array([knob.position for knob in knobs]),
        sigma=rng.choice(REACHES),
        bounds=np.array([[0.0, 1.0]] * len(knobs)),
        seed=rng.getrandbits(32),
        population_size=max(4, min(usual, settings // 3)),
    )
    scores: dict[str, float] = {}
    while size := min(settings, optimiser.population_size):
        points = [optimiser.ask() for _ in range(size)]
        texts = [with_positions(source, knobs, point.tolist()) for point in points]
        trees: list[Tree] = [with_text(brief.parent.tree, path, text) for text in texts]
        found = list(map(mean_score, tryouts.run(trees, tryouts.next_tasks(tasks))))
        scores |= zip(texts, found, strict=True)
        if settings := settings - size:
            optimiser.tell([(point, -score) for point, score in zip(points, found, strict=True)])
    return scores
