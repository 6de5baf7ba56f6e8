import csv
from pathlib import Path

import pytest

from sgpo.errors import SgpoError
from tests.support.evaluator import Play
from tests.support.in_memory import obey, obey_last_line


def tables(toy, *arguments):
    written = toy.sgpo("report", *arguments, "--csv", toy.folder / "tables", "--json")
    assert written.status == 0, written.err
    files = map(Path, written.json["tables"])
    return {file.stem: list(csv.DictReader(file.read_text().splitlines())) for file in files}


def test_the_tables_agree_with_the_summary(sim):
    summary = sim.costing(15).set(search={"rounds": 4}).run()
    written = tables(sim)
    assert summary["spent"]["tokens"] == 15 * summary["spent"]["rollouts"]
    assert sum(int(row["tokens"]) for row in written["tokens"]) == summary["spent"]["tokens"]
    searched = sum(int(row["tokens"]) for row in written["parents"])
    assert searched == summary["spent"]["tokens"] - summary["spent"]["tokens_by_purpose"]["test"]
    assert [row["rounds"] for row in written["parents"]] == ["2", "2"]
    gains = [float(row["gain"]) for row in written["tasks"]]
    assert sum(gains) / len(gains) == summary["test"]["gain"]
    assert {row["fault"]: int(row["candidates"]) for row in written["faults"]} == summary["faults"]


def test_tasks_that_an_edit_broke_are_named(sim):
    sim.tasks(
        {"input": f"{'alpha' if n % 4 else 'beta'} {n}", "target": "yes", "family": f"f{n % 4}"}
        for n in range(32)
    )
    sim.write("harness/prompts/main.md", "handle beta\n")
    sim.harness = obey_last_line
    sim.set(release={"every": 1}).run(rounds=1)
    changes = {(row["domain"] == "f0", row["change"]) for row in tables(sim)["tasks"]}
    assert changes == {(True, "broken"), (False, "fixed")}


def test_a_run_in_any_state_has_a_report(sim):
    assert "no run yet" in sim.sgpo("report").err + sim.sgpo("report", "--nights").err
    sim.harness = lambda *_: Play(0, error="It crashed.")
    with pytest.raises(SgpoError):
        sim.run()
    runs = [sim.sgpo("show", "--json").json["run"]]
    sim.write("harness/app.sh", "# mended")
    sim.harness = obey
    runs.append(sim.run(rounds=0)["run"])
    sim.set(release={"min_gain": 2})
    runs += [sim.run(rounds=1)["run"], sim.run(rounds=1)["run"]]
    assert sim.sgpo("gc", "--days", 0).status == 0
    for arguments, words in [
        (runs[:1], "The baseline failed on all"),
        (runs[1:2], "There is no patch"),
        (runs[3:], "have been pruned"),
        (runs, "continue earlier runs"),
        (["--nights"], "1 unfinished"),
    ]:
        assert words in Path(sim.sgpo("report", *arguments, "--json").json["file"]).read_text()


def test_runs_on_paired_seeds_get_intervals(sim):
    runs = [
        sim.run(fresh=True, rounds=rounds, seed=seed)["run"] for rounds in (0, 1) for seed in (1, 2)
    ]
    (difference,) = tables(sim, *runs)["differences"]
    assert (difference["ahead"], difference["of"]) == ("rounds 1", "rounds 0")
    assert float(difference["from"]) < float(difference["difference"]) < float(difference["to"])


def test_a_report_saved_in_the_harness_never_enters_a_snapshot_or_replaces_other_files(sim):
    baseline = sim.run(rounds=1)["baseline"]
    inside = ("-o", sim.folder / "harness/new/report.html", "--csv", sim.folder / "harness/tables")
    assert sim.sgpo("report", *inside).status == 0
    assert sim.run(rounds=0)["baseline"] == baseline
    for place, complaint in (
        (sim.config, "is no HTML file"),
        (sim.config / "a.html", "Nothing can be written"),
    ):
        assert complaint in sim.sgpo("report", "-o", place).err
