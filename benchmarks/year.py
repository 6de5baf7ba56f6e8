"""365 nights under the default retention: disk use, and the time of `runs`, `show` and a start.

The search, the SQLite store, git, `gc`, Prefect's server and its pruning are real. Rollouts and
proposals are function calls in a synthetic world, and each night is dated back to its day. No flow
runs: a night's flow run, log and artifacts are posted to Prefect's API. A year of full-size nights
would take an hour, so the year's have one proposal, and full ones are measured apart.
"""

import argparse
import logging
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.figures import print_table
from benchmarks.long_run import cpu_seconds
from benchmarks.synthetic.engine import WorldProposer, prompt_of, write_project
from benchmarks.synthetic.worlds import OPERATIONS, World
from sgpo.config import load_config
from sgpo.evaluation.evaluator import Trial
from sgpo.maintenance.pruning import prune
from sgpo.project import Project
from sgpo.search.loop import evolve
from sgpo.search.start import start_run
from sgpo.store.records import Candidate, Look, Run
from sgpo.store.schema import looks, rollouts, runs
from tests.support.evaluator import Play, services_in_memory

WORLD = World("often a little", "normal", 1_000)
WEEK, REPEATS, FULL_NIGHTS = 7, 3, 3
OUTPUT = (
    "An answer of about a hundred characters, which stands in for a rollout's output and trace."
)
COMMANDS = {
    "`sgpo runs`": ["runs"],
    "`sgpo show`": ["show"],
    "a run's start": ["start"],
    "`sgpo runs --json`": ["runs", "--json"],
}
# Prints the CPU time that the command took after the imports.
TIMED = """
import sys, sgpo.api, sgpo.cli, sgpo.cli.summary, resource
def cpu():
    return sum(sum(resource.getrusage(who)[:2]) for who in (0, -1))
began = cpu()
try:
    if sys.argv[1] == "start":
        with sgpo.api.open_project(".") as project, sgpo.api.run_lock(project):
            sgpo.api.start_run(project, fresh=False)
    else:
        sgpo.cli.main()
finally:
    print(cpu() - began)
"""


def spend_night(project: Project, days_ago: float, world: World, stored: bool) -> Run:
    """Run one search that goes on from the last, and date it back. It may store its rollouts."""
    prompt = lru_cache(64)(partial(prompt_of, project))

    def play(trial: Trial) -> Play:
        return Play(world.score(prompt(trial.snapshot), int(trial.task.input), trial.seed), OUTPUT)

    run, database = start_run(project, fresh=False), project.database
    services = services_in_memory(project, run.id, play, WorldProposer(world), stored=stored)
    evolve(project, run.id, replace(services, operations=OPERATIONS))
    then = datetime.now(UTC) - timedelta(days=days_ago)
    database.change(runs.update().where(runs.c.id == run.id).values(started_at=then))
    database.change(rollouts.update().where(rollouts.c.account == run.id).values(made_at=then))
    database.change(looks.update().where(looks.c.run == run.id).values(made_at=then))
    run = database.one(Run, id=run.id)
    if run.verdict == "confirmed":  # the team merges it
        (project.config.folder / "harness/prompt.md").write_text(prompt(run.incumbent))
    return run


def open_on(file: Path, days_ago: float) -> Project:
    """Open the project so that `gc` does what it would have done on that day."""
    config = load_config(file)
    return Project(config.overridden(store={"keep_days": config.store.keep_days + days_ago}))


def bytes_kept(project: Project) -> tuple[int, int]:
    """Return the bytes in `.sgpo`, apart from the looks' evidence, and the bytes of that."""
    project.database.compact()
    store = project.database_files()[0]
    files = [file for file in project.config.state_folder.rglob("*") if file.is_file()]
    with tempfile.TemporaryDirectory() as name:
        with closing(sqlite3.connect(copy := shutil.copy(store, name), isolation_level=None)) as db:
            tested = "FROM rollouts WHERE purpose = 'test'"
            db.executescript(
                f"DELETE FROM scores WHERE rollout IN (SELECT key {tested});DELETE {tested}; VACUUM"
            )
        evidence = store.stat().st_size - Path(copy).stat().st_size
    return sum(file.stat().st_size for file in files) - evidence, evidence


@contextmanager
def prefect_in(home: Path) -> Iterator[Any]:
    os.environ["PREFECT_HOME"] = str(home)
    from sgpo_flows.client import prefect_client  # noqa: PLC0415 - Prefect reads its home once
    from sgpo_flows.server import TemporaryServer  # noqa: PLC0415

    with (
        TemporaryServer() as server,
        server.connect(None),  # type: ignore[arg-type]
        prefect_client() as client,
    ):
        yield client


def post_night(client: Any, project: Project, run: Run) -> None:
    """Give Prefect a flow run with 50 lines of log, a chart of 40 KB and a page of 4 KB."""

    def post(path: str, body: object) -> Any:
        response = client.request("POST", path, json=body)
        return response.json() if response.content else None

    then, flow = run.started_at.isoformat(), post("/flows/", {"name": "sgpo-nightly"})["id"]
    state = {"type": "SCHEDULED", "state_details": {"scheduled_time": then}}
    night = {"flow_id": flow, "name": run.id, "tags": ["sgpo", project.name], "state": state}
    own = {"flow_run_id": post("/flow_runs/", night)["id"]}
    post(f"/flow_runs/{own['flow_run_id']}/set_state", {"state": {"type": "COMPLETED"}})
    post("/logs/", [own | {"name": "sgpo", "level": 20, "message": OUTPUT, "timestamp": then}] * 50)
    for key, size in (("score", 40_000), ("verdict", 4_000)):
        post("/artifacts/", own | {"key": key, "type": "markdown", "data": "x" * size})


def prefect_bytes(home: Path) -> tuple[int, int]:
    """Return the size of Prefect's database without its events, and with them.

    Prefect deletes events after seven real days, which do not pass here.
    """
    with tempfile.TemporaryDirectory() as name, closing(sqlite3.connect(home / "prefect.db")) as db:
        db.execute(f"VACUUM INTO '{(copy := Path(name, 'copy'))}'")
        whole = copy.stat().st_size
        with closing(sqlite3.connect(copy)) as other:
            other.executescript("DELETE FROM event_resources; DELETE FROM events; VACUUM")
        return copy.stat().st_size, whole


def seconds_of(command: list[str], folder: Path) -> tuple[float, float]:
    """Return a command's CPU time on a copy of the project: in all, and after the imports."""
    with tempfile.TemporaryDirectory() as name:
        copy, began = shutil.copytree(folder, Path(name, "copy")), cpu_seconds()
        printed = subprocess.check_output([sys.executable, "-c", TIMED, *command], cwd=copy)
        return cpu_seconds() - began, float(printed.split()[-1])


def compare_times(first: Path, last: Path) -> None:
    rows = []
    for name, command in COMMANDS.items():
        repeats = 1 if "--json" in command else REPEATS
        pairs = [(seconds_of(command, first), seconds_of(command, last)) for _ in range(repeats)]
        whole, own = ([median(p[side][part] for p in pairs) for side in (0, 1)] for part in (0, 1))
        ratio = f"{whole[1] / whole[0]:.2f}"
        rows.append([name, *(f"{s:.2f}" for s in whole), ratio, *(f"{s:.2f}" for s in own)])
    print_table(("s of CPU", "night 7", "last night", "ratio", "after imports: 7", "last"), rows)


def year(folder: Path, nights: int) -> None:
    file = write_project(folder / "year", WORLD, None, rounds=1, proposals=1, replays=1)
    rows, sizes = [], {}
    with prefect_in(home := folder / "prefect") as client:
        from sgpo_flows.retention import prune_flow_runs  # noqa: PLC0415

        for night in range(1, nights + 1):
            with open_on(file, days_ago := nights - night) as project:
                post_night(
                    client, project, run := spend_night(project, days_ago + 0.5, WORLD, True)
                )
                is_shown = night in (WEEK, nights // 4, nights // 2, nights)
                if is_shown or night % (2 * WEEK) == 0:
                    prune(project)
                    prune_flow_runs(client, project)
                if is_shown:
                    time.sleep(3)  # the server deletes logs in the background
                    sizes[night] = (*bytes_kept(project), *prefect_bytes(home))
                    edits = len(project.snapshots.chain(run.baseline, run.incumbent))
                    counts = night, len(project.database.find(Look)), edits
                    rows.append([*counts, *(f"{size // 1_000:,}" for size in sizes[night])])
                    print(rows[-1], file=sys.stderr)
            if night == WEEK:
                shutil.copytree(file.parent, folder / "week")
    headers = ("KB in .sgpo", "and of looks' evidence", "KB in Prefect", "with its events")
    print_table(("night", "looks", "pending edits", *headers), rows)
    early, late, days = sizes[nights // 2], sizes[nights], nights - nights // 2
    own, prefect = ((late[part] - early[part]) / days / 1_000 for part in (0, 2))
    print(f"\nKB a night in the second half: {own:.1f} in .sgpo, and {prefect:.1f} in Prefect")
    compare_times(folder / "week", file.parent)


def full_nights(folder: Path, kind: str) -> list[object]:
    """Measure what nights with the default search leave for good, once they are old."""
    world = World(kind, "normal", 1_000)
    file, sizes, rounds = write_project(folder / kind, world, None), [], []
    for night in range(FULL_NIGHTS + 1):
        with open_on(file, 0) as project:
            rounds.append(spend_night(project, 100 - night, world, stored=False).rounds_done)
            prune(project)
            sizes.append(bytes_kept(project)[0])  # each time with one run that is still whole
            admitted = len(project.database.find(Candidate, outcome="admitted")) / len(rounds)
    growth = (sizes[-1] - sizes[0]) / FULL_NIGHTS / 1_000
    return [kind, f"{median(rounds):.0f}", f"{admitted:.1f}", f"{growth:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=365)
    logging.getLogger("sgpo").setLevel(logging.ERROR)  # each night warns once the split is worn
    nights = parser.parse_args().nights
    with tempfile.TemporaryDirectory() as name:
        year(Path(name), nights)
        rows = [full_nights(Path(name), kind) for kind in ("mostly harm", "often a little")]
    print_table(("edits", "rounds a night", "admitted a night", "KB a night for good"), rows)
    print(f"\nAll this took {cpu_seconds():.0f} s of CPU")


if __name__ == "__main__":
    main()
