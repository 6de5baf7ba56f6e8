"""CMA-ES searches one file's numbers, on optimisation tasks. No model is needed."""

import math
from dataclasses import dataclass
from random import Random

import numpy as np

from sgpo.edits.invalid import Invalid
from sgpo.edits.proposers import Proposal, ProposalInput
from sgpo.edits.proposers.tools import ProposerTools
from sgpo.edits.proposers.trial_budget import TrialBudget
from sgpo.edits.request import is_tunable
from sgpo.harness.code.numbers import tunable_numbers, with_positions
from sgpo.harness.tree import Tree, with_text
from sgpo.store.scored import mean_score

# CMA-ES's initial step sizes, as shares of each range. Wide ones leave a plateau; narrow polish.
STEP_SIZES = (0.4, 0.25, 0.1)
FINALISTS, FINAL_SHARE = 3, 0.25  # the best of many noisy scores is partly luck, so try them again


@dataclass(frozen=True)
class TuneProposer:
    """A `Proposer` that changes only numbers.

    It uses the covariance matrix adaptation evolution strategy (Hansen and Ostermeier, 2001).
    """

    tools: ProposerTools

    def propose(self, brief: ProposalInput) -> Proposal:
        parent, rng = brief.parent, Random(brief.seed)
        paths = [
            t.path for t in brief.targets if t.path in parent.code and is_tunable(parent, t.path)
        ]
        if not paths:
            return Proposal(Invalid("no change", "there is no number to tune"))
        path, trials = rng.choice(paths), TrialBudget(self.tools, brief)
        tasks = min(self.tools.config.proposer.tasks, trials.most_tasks)
        final_tasks = 0  # if every setting runs every task, there is nothing new to try them on
        if tasks < trials.most_tasks:
            final_tasks = min(int(trials.left * FINAL_SHARE) // FINALISTS, trials.most_tasks)
        settings = (trials.left - final_tasks * FINALISTS) // tasks
        scores = _run_cma_es(brief, path, trials, settings, tasks, rng)
        finalists = sorted(scores, key=lambda text: -scores[text])[:FINALISTS]
        trees = [with_text(parent.tree, path, text) for text in finalists]
        if not final_tasks:
            return Proposal(trees[0])
        results = trials.run(trees, trials.next_tasks(final_tasks))
        totals = [
            tasks * scores[text] + final_tasks * mean_score(result)
            for text, result in zip(finalists, results, strict=True)
        ]
        return Proposal(trees[totals.index(max(totals))])


def _run_cma_es(
    brief: ProposalInput, path: str, trials: TrialBudget, settings: int, tasks: int, rng: Random
) -> dict[str, float]:
    """Try `settings` texts on `tasks` tasks each, and return each text's mean score.

    All the texts of one generation run the same tasks, so that their scores compare.
    """
    from cmaes import CMA  # noqa: PLC0415 - slow to import

    source = brief.parent.code[path]
    numbers = tunable_numbers(path, source)
    usual = 4 + int(3 * math.log(len(numbers)))  # CMA-ES's default population size
    optimiser = CMA(
        mean=np.array([number.position for number in numbers]),
        sigma=rng.choice(STEP_SIZES),
        bounds=np.array([[0.0, 1.0]] * len(numbers)),
        seed=rng.getrandbits(32),
        population_size=max(4, min(usual, settings // 3)),
    )
    scores: dict[str, float] = {}
    while size := min(settings, optimiser.population_size):
        points = [optimiser.ask() for _ in range(size)]
        texts = [with_positions(source, numbers, point.tolist()) for point in points]
        trees: list[Tree] = [with_text(brief.parent.tree, path, text) for text in texts]
        found = list(map(mean_score, trials.run(trees, trials.next_tasks(tasks))))
        scores |= zip(texts, found, strict=True)
        settings -= size
        if settings:
            optimiser.tell([(point, -score) for point, score in zip(points, found, strict=True)])
    return scores
