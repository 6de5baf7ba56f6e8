import csv
from pathlib import Path

from tests.support.toy import APP


def tables(toy, *arguments):
    written = toy.sgpo("report", *arguments, "--csv", toy.folder / "tables", "--json")
    assert written.status == 0, written.err
    files = map(Path, written.json["tables"])
    return {file.stem: list(csv.DictReader(file.read_text().splitlines())) for file in files}


def test_the_tables_agree_with_the_summary(toy, provider):
    summary = toy.calling(provider).set(search={"rounds": 4}).run()
    written = tables(toy)
    assert sum(int(row["tokens"]) for row in written["tokens"]) == provider.billed
    searched = sum(int(row["tokens"]) for row in written["parents"])
    assert searched == provider.billed - summary["spent"]["tokens_by_purpose"]["test"]
    assert [row["rounds"] for row in written["parents"]] == ["2", "2"]
    gains = [float(row["gain"]) for row in written["tasks"]]
    assert sum(gains) / len(gains) == summary["test"]["gain"]
    assert {row["fault"]: int(row["candidates"]) for row in written["faults"]} == summary["faults"]


def test_tasks_that_an_edit_broke_are_named(toy):
    toy.tasks(
        {"input": f"{'alpha' if n % 4 else 'beta'} {n}", "target": "yes", "family": f"f{n % 4}"}
        for n in range(32)
    )
    toy.write("harness/prompts/main.md", "handle beta\n")
    toy.write(
        "harness/app.sh",
        APP.replace(
            'grep -qx "handle $kind" prompts/*', 'tail -n 1 prompts/* | grep -qx "handle $kind"'
        ),
    )
    toy.set(release={"every": 1}).run("--rounds", 1)
    changes = {(row["domain"] == "f0", row["change"]) for row in tables(toy)["tasks"]}
    assert changes == {(True, "broken"), (False, "fixed")}


def test_a_run_in_any_state_has_a_report(toy):
    assert "no run yet" in toy.sgpo("report").err + toy.sgpo("report", "--nights").err
    toy.write("harness/app.sh", "exit 1")
    runs = [toy.attempt().json["run"]]
    toy.write("harness/app.sh", APP)
    runs.append(toy.run("--rounds", 0)["run"])
    toy.set(release={"min_gain": 2})
    runs += [toy.run("--rounds", 1)["run"], toy.run("--rounds", 1)["run"]]
    assert toy.sgpo("gc", "--days", 0).status == 0
    for arguments, words in [
        (runs[:1], "The baseline failed on all"),
        (runs[1:2], "There is no patch"),
        (runs[3:], "have been pruned"),
        (runs, "continue earlier runs"),
        (["--nights"], "1 unfinished"),
    ]:
        assert words in Path(toy.sgpo("report", *arguments, "--json").json["file"]).read_text()


def test_runs_on_paired_seeds_get_intervals(toy):
    runs = [
        toy.run("--fresh", "--rounds", rounds, "--seed", seed)["run"]
        for rounds in (0, 1)
        for seed in (1, 2)
    ]
    (difference,) = tables(toy, *runs)["differences"]
    assert (difference["ahead"], difference["of"]) == ("rounds 1", "rounds 0")
    assert float(difference["from"]) < float(difference["difference"]) < float(difference["to"])


def test_a_report_saved_in_the_harness_never_enters_a_snapshot_or_replaces_other_files(toy):
    baseline = toy.run("--rounds", 1)["baseline"]
    inside = ("-o", toy.folder / "harness/new/report.html", "--csv", toy.folder / "harness/tables")
    assert toy.sgpo("report", *inside).status == 0
    assert toy.run("--rounds", 0)["baseline"] == baseline
    for place, complaint in (
        (toy.config, "is no HTML file"),
        (toy.config / "a.html", "Nothing can be written"),
    ):
        assert complaint in toy.sgpo("report", "-o", place).err
