"""The release test that a project's tasks call for."""

from sgpo.evaluation.evaluator import Evaluator
from sgpo.models.budget import Budget
from sgpo.project import Project
from sgpo.search.release import ReleaseTest
from sgpo.search.release.holdout import HoldoutTest
from sgpo.search.release.verification import VerificationTest
from sgpo.search.state import RunState


def choose_release(
    project: Project, state: RunState, evaluator: Evaluator, budget: Budget
) -> ReleaseTest:
    """Return the test on held-out tasks, or a verification if there is a single problem."""
    kind = VerificationTest if project.config.tasks.single else HoldoutTest
    return kind(project, state, evaluator, budget)
