"""True gain at equal rollouts: sgpo, the paper's rule and gepa, on synthetic worlds."""

import argparse
import itertools
import json
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.figures import cost_to_reach, mean, on_every_core, print_table, with_interval
from benchmarks.plot import Connection, plot_gain_against_cost
from benchmarks.synthetic.engine import PAPERS_RULE, evolve_world, prompt_of, write_project
from benchmarks.synthetic.memory import project_in_memory
from benchmarks.synthetic.peer import GEPA_SETTINGS, best_of_many, gepas_winner
from benchmarks.synthetic.worlds import FIRST_LINE, NOISES, World
from sgpo.config import load_config
from sgpo.store.ledger import Ledger
from sgpo.store.records import Run

KINDS = ("mostly harm", "rarely much", "often a little", "help and break")
NEW_KINDS = ("reflective", "interacting")
BUDGETS = (1_000, 3_000)
LONG_BUDGET = 12_000  # for the paper's rule, to see when it catches up
RELEASE_ROLLOUTS = 180
CURVE_COSTS = range(250, LONG_BUDGET + 1, 250)
SETTINGS: dict[str, dict[str, Any]] = {
    "sgpo": {},
    "robust": {"method": "robust"},
    "paper": {**PAPERS_RULE, "rounds": 1_000},
    "uniform": {"sampler": "uniform"},
    **{archive: {"archive": archive} for archive in ("domain", "random", "none")},
}
Job = tuple[Any, ...]  # optimiser, kind, noise, budget, seed
Result = dict[str, Any]


def measure(optimiser: str, kind: str, noise: str, budget: int, seed: int) -> Result:
    world = World(kind, noise, seed)
    if optimiser not in SETTINGS:
        is_gepa = optimiser in GEPA_SETTINGS
        prompt, rollouts = (
            gepas_winner(world, budget, optimiser) if is_gepa else best_of_many(world, budget)
        )
        changed = prompt != FIRST_LINE
        return {"gain": world.true_gain(prompt), "rollouts": rollouts, "changed": changed}
    with tempfile.TemporaryDirectory() as folder:
        config = load_config(write_project(Path(folder), world, budget, **SETTINGS[optimiser]))
        with project_in_memory(config) as project:
            history = {0: FIRST_LINE}

            def noting(name: str, title: str, work: Any) -> None:
                work()
                if name == "select":
                    run = project.database.one(Run)
                    cost = Ledger(project.database, run.id).spent().rollouts + RELEASE_ROLLOUTS
                    history[cost] = prompt_of(project, run.incumbent)

            run = evolve_world(project, world, noting)
            rollouts = Ledger(project.database, run.id).spent().rollouts
    gains = {prompt: world.true_gain(prompt) for prompt in set(history.values())}
    return {
        "gain": gains[history[max(history)]],
        "rollouts": rollouts,
        "changed": run.incumbent != run.baseline,
        "confirmed": run.verdict == "confirmed",
        "curve": np.interp(
            CURVE_COSTS, list(history), [gains[p] for p in history.values()]
        ).tolist(),
    }


class Results:
    """Measures what is asked for, and keeps it in a file, so that a stopped benchmark goes on."""

    def __init__(self, file: Path, seeds: range) -> None:
        self.file, self._seeds = file, seeds
        rows = map(json.loads, file.read_text().splitlines() if file.exists() else [])
        self._known: dict[Job, Result] = {tuple(job): result for job, result in rows}

    def of(self, key: str, optimiser: str, kinds: Any, noises: Any, budgets: Any) -> np.ndarray:
        """A row for each seed, with the mean over the cells."""
        cells = list(itertools.product([optimiser], kinds, noises, budgets))
        jobs = [(*cell, seed) for seed in self._seeds for cell in cells]
        if missing := [job for job in jobs if job not in self._known]:
            self._known.update(zip(missing, on_every_core(measure, missing), strict=True))
            with self.file.open("a") as file:
                file.writelines(f"{json.dumps([job, self._known[job]])}\n" for job in missing)
        values = np.array([self._known[job][key] for job in jobs], dtype=np.float64)
        return np.asarray(values.reshape(len(self._seeds), len(cells), *values.shape[1:]).mean(1))


def against_peers(results: Results, kinds: Sequence[str]) -> None:
    """gepa's setting is the one with the best mean over these cells, on these very seeds."""
    means = {name: results.of("gain", name, kinds, NOISES, BUDGETS) for name in GEPA_SETTINGS}
    gepa = max(means, key=lambda name: means[name].mean())
    print("\n" + "; ".join(f"{name}: {gains.mean():+.3f}" for name, gains in means.items()))
    names = ("sgpo", gepa, "best of N")

    def row(kinds: Any, noises: Any, budgets: Any) -> list[str]:
        sides = [results.of("gain", name, kinds, noises, budgets) for name in names]
        return [*(f"{side.mean():+.3f}" for side in sides), mean(sides[0] - sides[1])]

    cells = itertools.product(kinds, NOISES, BUDGETS)
    rows = [[k, n, f"{b:,}", *row([k], [n], [b])] for k, n, b in cells]
    whole = ["all", "", "", *row(kinds, NOISES, BUDGETS)]
    print_table(("edits", "noise", "rollouts", *names, "sgpo less gepa"), [*rows, whole])
    for noises, budgets in ((NOISES, BUDGETS), (["pass/fail"], BUDGETS[:1])):
        theirs = (results.of("gain", name, kinds, noises, budgets) for name in GEPA_SETTINGS)
        both = results.of("gain", "sgpo", kinds, noises, budgets), max(theirs, key=np.mean)
        ratio = with_interval(lambda t: t[:, 0].mean() / t[:, 1].mean(), np.stack(both, 1), ".2f")
        print(f"\nTrue gain against gepa's best setting, {noises}, {budgets}: {ratio}")


def against_the_paper(results: Results) -> None:
    curves = results.of("curve", "paper", KINDS, NOISES, [LONG_BUDGET])
    for budget in BUDGETS:
        ours = results.of("gain", "sgpo", KINDS, NOISES, [budget])

        def multiple(table: np.ndarray, budget: int = budget) -> float:
            means = table.mean(axis=0)
            return cost_to_reach(means[0], CURVE_COSTS, means[1:]) / budget

        needed = with_interval(multiple, np.column_stack([ours, curves]), ".1f")
        print(
            f"Rollouts that the paper's rule needs for our gain at {budget:,}, times ours: {needed}"
        )


def on_pure_noise(results: Results) -> None:
    def share(key: str, name: str) -> str:
        return mean(results.of(key, name, ["nothing"], NOISES, BUDGETS[:1]), ".0%")

    rows = [[name, share("changed", name), share("confirmed", name)] for name in ("sgpo", "paper")]
    rows.append(["gepa", share("changed", "gepa"), "has no verdict"])
    print_table(("on pure noise", "ends with a changed prompt", "calls it confirmed"), rows)


def settings(results: Results) -> None:
    pairs = (
        ("sgpo", "robust", (*KINDS, *NEW_KINDS), BUDGETS[0]),
        ("sgpo", "uniform", ["one category"], BUDGETS[1]),
        ("domain", "random", ["opposed domains"], BUDGETS[1]),
        ("domain", "none", ["opposed domains"], BUDGETS[1]),
    )
    rows = []
    for one, other, kinds, budget in pairs:
        sides = [results.of("gain", name, kinds, NOISES, [budget]) for name in (one, other)]
        means = (
            f"{name} {side.mean():+.3f}" for name, side in zip((one, other), sides, strict=True)
        )
        edits = kinds[0] if len(kinds) == 1 else "all six"
        rows.append([edits, f"{budget:,}", *means, mean(sides[0] - sides[1])])
    print_table(("edits", "rollouts", "one", "the other", "difference"), rows)


def plot(results: Results) -> None:
    panels: dict[str, dict[str, Connection]] = {}
    for noise in NOISES:
        panels[f"{noise} noise"] = lines = {}
        for name, budget in (("sgpo", BUDGETS[-1]), ("paper", LONG_BUDGET)):
            costs = [cost for cost in CURVE_COSTS if cost <= budget]
            lines[name] = (
                costs,
                results.of("curve", name, KINDS, [noise], [budget])[:, : len(costs)],
            )
        points = [results.of("gain", "gepa, greedy", KINDS, [noise], [b]) for b in BUDGETS]
        lines["gepa"] = list(BUDGETS), np.stack(points, axis=1)
    plot_gain_against_cost(panels, results.file.with_name("gain-against-cost.png"))


PARTS: dict[str, Callable[[Results], None]] = {
    "gepa": partial(against_peers, kinds=KINDS),
    "evidence": partial(against_peers, kinds=NEW_KINDS),
    "paper": against_the_paper,
    "noise": on_pure_noise,
    "settings": settings,
    "plot": plot,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the results and the plot")
    parser.add_argument("--seeds", type=int, default=30, help="for each cell")
    parser.add_argument("--first-seed", type=int, default=2_000, help="lower ones are for tuning")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    results = Results(options.folder / "gain.jsonl", seeds)
    print(f"Synthetic worlds, {len(seeds)} seeds a cell. Intervals are 95%.")
    for part in options.only:
        PARTS[part](results)


if __name__ == "__main__":
    main()
