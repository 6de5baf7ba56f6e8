"""sgpo against gepa on a real small model and public intents, at equal tokens.

Both get the `intents` harness, its splits and the `examples` proposer, which is shown as many tasks
by each, and both pay through one meter with one hard cap. gepa may spend all its tokens on the
search, and a rollout that it repeats is free.
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from unittest import mock

import tomlkit
from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from benchmarks.figures import print_table
from benchmarks.real_run import prepare
from benchmarks.synthetic.peer import Silence
from sgpo import api
from sgpo.config import load_config
from sgpo.edits.evidence import Case, case_of
from sgpo.edits.invalid import Invalid
from sgpo.edits.proposers import ProposalInput
from sgpo.edits.proposers.examples import ExamplesProposer
from sgpo.edits.request import draw_request
from sgpo.errors import CapReached
from sgpo.evaluation.evaluator import trials
from sgpo.evaluation.resources import RunResources, open_resources
from sgpo.project import Project
from sgpo.store.scored import mean_score
from sgpo.tasks.task import Task

Candidate = dict[str, str]  # its one component is a snapshot's id
SHOWN = 20


class Found(NamedTuple):
    baseline: str
    best: str
    tokens: int
    verdict: str


class _Adapter:
    def __init__(self, project: Project, resources: RunResources, seed: int) -> None:
        self._project, self._resources, self._rng = project, resources, Random(seed)
        self.is_spent = False

    def evaluate(
        self, batch: list[Task], candidate: Candidate, capture_traces: bool = False
    ) -> EvaluationBatch[Case, str]:
        try:
            replays = self._resources.evaluator.evaluate(
                trials(candidate["snapshot"], batch, [0]), "gepa"
            )
        except CapReached:
            self.is_spent = True
            raise
        cases = [case_of(replay, 1) for replay in replays]
        return EvaluationBatch([c.output for c in cases], [c.score for c in cases], cases)

    def make_reflective_dataset(
        self, candidate: Candidate, batch: EvaluationBatch[Case, str], components: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        return {"snapshot": [{"case": case} for case in batch.trajectories or ()]}

    def propose_new_texts(self, candidate: Candidate, dataset: Any, _: object) -> Candidate:
        proposer = ExamplesProposer(self._project.config.checks)
        parent = self._project.harness(candidate["snapshot"])
        request = draw_request(parent, 1, ["add_examples"], self._rng)
        cases, seed = [row["case"] for row in dataset["snapshot"]], self._rng.getrandbits(31)
        tree = proposer.propose(
            ProposalInput(parent, 1, request, request.targets, "", cases, seed)
        ).outcome
        if isinstance(tree, Invalid):
            return candidate
        return {"snapshot": self._project.snapshots.commit(tree, candidate["snapshot"], "gepa")}


def run_gepa(file: Path, tokens: int, seed: int) -> Found:
    config = load_config(file).overridden(budget={"tokens": tokens})
    with Project(config) as project, open_resources(project, "gepa") as resources:
        baseline, splits = project.snapshot_baseline(), project.splits
        adapter = _Adapter(project, resources, seed)
        result: Any = optimize(
            {"snapshot": baseline},
            splits.optimisation,
            splits.validation,
            adapter=adapter,  # type: ignore[arg-type]
            stop_callbacks=lambda gepa_state: adapter.is_spent,
            raise_on_exception=False,  # the step that meets the cap is lost, as it is for sgpo
            reflection_minibatch_size=SHOWN,
            logger=Silence(),
            seed=seed,
        )
        spent = resources.budget.spent().tokens
    return Found(baseline, result.best_candidate["snapshot"], spent, "")


def run_sgpo(file: Path, tokens: int, seed: int) -> Found:
    # Otherwise a round would draw a second sample when few tasks fail, and be shown more than gepa.
    with mock.patch("sgpo.search.steps.request.MOST_SAMPLES", 1):
        summary = api.run(file, tokens=tokens, seed=seed, prefect=False)
    spent = summary["spent"]["tokens"]
    return Found(summary["baseline"], summary["incumbent"], spent, str(summary["verdict"]))


def on_the_test_split(file: Path, *snapshots: str) -> list[float]:
    """Both optimisers' results are scored alike, on all of it, and outside their budgets."""
    with Project(load_config(file)) as project, open_resources(project, "scoring") as resources:
        batches = (trials(snapshot, project.splits.test, [0]) for snapshot in snapshots)
        return [mean_score(resources.evaluator.evaluate(batch, "test")) for batch in batches]


def main() -> None:
    optimisers = {"sgpo": run_sgpo, "gepa": run_gepa}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the runs")
    parser.add_argument("--image", default="")
    parser.add_argument("--data", type=Path, required=True, help="Banking77's or CLINC150's file")
    parser.add_argument("--model", default="smollm2:360m")
    parser.add_argument("--tokens", type=int, default=150_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--url", help="of a server that is up; one that keeps prompts is quicker")
    options, rows = parser.parse_args(), []
    for seed, (name, optimiser) in product(options.seeds, optimisers.items()):
        file = prepare(options.folder / f"{name}-{seed}", options.image, options.data)
        settings = tomlkit.parse(file.read_text()).unwrap()
        settings["models"]["agent"]["name"] = f"openai/{options.model}"
        if options.url:
            del settings["models"]["agent"]["start"]
            settings["models"]["agent"]["base_url"] = options.url
        settings["search"], settings["budget"] = {"sample": SHOWN}, {}
        settings["release"]["every"], settings["sandbox"]["concurrency"] = 1, 1
        file.write_text(tomlkit.dumps(settings))
        baseline, best, spent, verdict = optimiser(file, options.tokens, seed)
        before, after = on_the_test_split(file, baseline, best)
        accuracy = f"{before:.2f} → {after:.2f}"
        rows.append((seed, name, accuracy, f"{after - before:+.2f}", f"{spent:,}", verdict))
        print(*rows[-1], file=sys.stderr)
    print_table(("seed", "optimiser", "test accuracy", "gain", "tokens", "verdict"), rows)


if __name__ == "__main__":
    main()
