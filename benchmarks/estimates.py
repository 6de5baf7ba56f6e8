"""How far a study's estimate is from what it then spends. Every model here is simulated."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from unittest import mock

from benchmarks.agentx_inline import inline
from benchmarks.agentx_tokens import write_example
from benchmarks.figures import print_table
from sgpo import api
from sgpo.edits.proposers.examples import ExamplesProposer
from sgpo.evaluation.evaluator import Trial
from sgpo.harness.examples import split_examples
from sgpo.project import Project
from sgpo.search.perform import directly
from sgpo.search.services import OpenServices, Services, open_services
from sgpo.setup.example import copy_example
from sgpo.store.ledger import spent_apart
from sgpo.study.definition import load_definition
from sgpo.study.forecast import forecast_study
from sgpo.study.runner import StudyRunner
from sgpo.study.start import start_study
from tests.support.evaluator import Play, services_in_memory

SMALL = """based_on = "{name}"
seeds = 2
parallel = 1
budget = {{ tokens = 1_000_000_000, minutes = 600 }}
search = {{ replays = 1, rounds = {rounds}, seed = {seed} }}
release.replays = 1
"""
# The built-in study, the conditions that are kept of it, and the rounds.
ON_AGENTX = {
    "archives": ("archives", "domain,none", 3),
    "e1": ("e1", "1-2-3,fixed-3", 3),
    "e2": ("e2", "sgpo,aimed", 3),
    "e3": ("e3", "structured,category", 1),
}
ON_INTENTS = {f"examples-{n}": ("archives", "random,none", n) for n in (4, 12)}


@contextmanager
def nearest_example(project: Project, account: str) -> Iterator[Services]:
    """A model that copies the example with most words in common. A token is four characters."""
    prompt_of = lru_cache(64)(lambda s: next(iter(project.harness(s).agents.values())).text)

    def play(trial: Trial) -> Play:
        prompt, text = prompt_of(trial.snapshot), trial.task.input_text
        words, shown = set(text.lower().split()), split_examples(prompt)[1]
        nearest = max(shown, key=lambda e: len(words & set(e.user.lower().split())), default=None)
        answer = nearest.assistant if nearest else ""
        return Play(float(answer == trial.task.target), answer, tokens=len(prompt + text) // 4)

    yield services_in_memory(
        project, account, play, ExamplesProposer(project.config.checks), stored=True
    )


def measure(case: str, seed: int) -> tuple[str, ...]:
    """Return the tokens spent, and the estimate's ratio to them with its sample and without."""
    name, only, rounds = (ON_AGENTX | ON_INTENTS)[case]
    with tempfile.TemporaryDirectory() as scratch:
        folder, is_agentx = Path(scratch), case in ON_AGENTX
        opener: OpenServices = open_services if is_agentx else nearest_example
        if is_agentx:
            write_example(folder)
        else:
            (folder / "sgpo.toml").write_text(copy_example("intents", folder))
        (file := folder / "small.toml").write_text(
            SMALL.format(name=name, rounds=rounds, seed=seed)
        )
        with inline(folder) if is_agentx else nullcontext(), api.open_project(folder) as project:
            definition = load_definition(str(file), only)
            with mock.patch("sgpo.study.forecast._sample_edits", return_value={}):
                plain = forecast_study(project, start_study(project, definition, True), opener)
            study = forecast_study(project, start_study(project, definition, True), opener)
            sample = spent_apart(project.database, study.id).tokens
            project.database.save(study)
            StudyRunner(project, study.id, opener).run(directly)
            spent = spent_apart(project.database, study.id)
    assert study.forecast
    assert plain.forecast
    tokens = (forecast.tokens / spent.tokens for forecast in (study.forecast, plain.forecast))
    ratios = (*tokens, study.forecast.rollouts / spent.rollouts)
    return case, f"{spent.tokens:,}", *(f"{r:.2f}" for r in ratios), f"{sample / spent.tokens:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*ON_AGENTX, *ON_INTENTS])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    headers = ("simulated", "tokens spent", "estimate ÷ spent", "without the sample of edits")
    print_table(
        (*headers, "rollouts, estimate ÷ spent", "the sample's share of the tokens"),
        (measure(case, options.seed) for case in options.cases),
    )


if __name__ == "__main__":
    main()
