"""The tokens that the paper's rule needs for our gain on `agentx`, with its simulated model."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from benchmarks.agentx_inline import inline
from benchmarks.figures import cost_to_reach, mean, on_every_core, print_table, with_interval
from benchmarks.synthetic.engine import PAPERS_RULE
from sgpo import api
from sgpo.config import load_config
from sgpo.evaluation.snapshot_score import evaluate_snapshot
from sgpo.project import Project
from sgpo.setup.example import copy_example
from sgpo.store.records import Round

OUR_TOKENS, LONG_TOKENS = 4_000_000, 24_000_000
COSTS = range(1_000_000, LONG_TOKENS + 1, 1_000_000)
CONDITIONS: dict[str, tuple[int, dict[str, Any]]] = {
    "sgpo": (OUR_TOKENS, {}),
    "the paper's rule": (LONG_TOKENS, PAPERS_RULE),
}


def write_example(folder: Path, **search: Any) -> Path:
    settings: Any = tomlkit.parse(copy_example("agentx", folder))
    settings["search"], settings["sandbox"] = search, {"kind": "local", "concurrency": 1}
    (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))
    return folder / "sgpo.toml"


def measure(condition: str, seed: int) -> dict[str, Any]:
    """A gain here is on the test split, on seeds that neither the search nor its release used."""
    tokens, search = CONDITIONS[condition]
    with tempfile.TemporaryDirectory() as folder:
        file = write_example(Path(folder), rounds=1_000, **search)
        with inline(file.parent):
            summary = api.run(file, tokens=tokens, seed=seed, prefect=False)
            spent: Any = summary["spent"]
            with Project(load_config(file).for_run(None, None, seed)) as project:
                release = spent["tokens_by_purpose"].get("test", 0)
                ends = {r.number: (r.tokens or 0) + release for r in project.database.find(Round)}
                admitted = [c for c in summary["candidates"] if c["outcome"] == "admitted"]
                steps = {0: summary["baseline"]} | {
                    ends[c["round"]]: c["snapshot"] for c in admitted
                }
                if condition != "the paper's rule":
                    steps = {0: summary["baseline"], tokens: summary["incumbent"]}
                scores = [evaluate_snapshot(project, s, "test").score for s in steps.values()]
    gains = np.array(scores) - scores[0]
    return {
        "gain": gains[-1],
        "curve": gains[np.searchsorted(list(steps), COSTS, side="right") - 1],
        "tokens": spent["tokens"],
        "reused": spent["reused_tokens"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    seeds = range(1_000, 1_000 + parser.parse_args().seeds)
    results = {name: on_every_core(measure, [(name, s) for s in seeds]) for name in CONDITIONS}

    def column(name: str, key: str) -> np.ndarray:
        return np.array([result[key] for result in results[name]])

    print_table(
        ("simulated", "million tokens", "million reused", "gain, on a scale of 0 to 5"),
        (
            (
                name,
                *(f"{column(name, key).mean() / 1e6:.1f}" for key in ("tokens", "reused")),
                mean(column(name, "gain"), "+.2f"),
            )
            for name in CONDITIONS
        ),
    )
    curves = column("the paper's rule", "curve")
    print("\nThe paper's rule, by million tokens:", *(f"{g:+.2f}" for g in curves.mean(axis=0)))

    def multiple(table: np.ndarray) -> float:
        tokens, gain, *curve = table.mean(axis=0)
        return float(cost_to_reach(gain, COSTS, np.array(curve)) / tokens)

    table = np.column_stack([column("sgpo", "tokens"), column("sgpo", "gain"), curves])
    print(f"Tokens that it needs for our gain, times ours: {with_interval(multiple, table, '.1f')}")


if __name__ == "__main__":
    main()
