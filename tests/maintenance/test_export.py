import csv
import io
import json

import pytest

from tests.support.in_memory import InMemoryToy
from tests.support.toy import APP


def test_every_row_comes_out_in_both_forms(tmp_path, store_url, monkeypatch):
    toy = InMemoryToy(tmp_path / "toy")
    monkeypatch.setattr("sgpo.store.history.PAGE_ROLLOUTS", 7)
    runs = [toy.one_edit().set(store={"url": store_url}).run() for _ in range(2)]
    lines, sheets = (
        toy.sgpo("export", "--format", form, "--json").json for form in ("jsonl", "csv")
    )
    expected = {
        "runs": 2,
        "candidates": sum(len(run["candidates"]) for run in runs),
        "rollouts": sum(run["spent"]["rollouts"] for run in runs),
    }
    tables = {}
    for table, rows in expected.items():
        with open(lines[table]["file"]) as jsonl, open(sheets[table]["file"], newline="") as sheet:
            tables[table], cells = list(map(json.loads, jsonl)), list(csv.DictReader(sheet))
        assert len(tables[table]) == len(cells) == lines[table]["rows"] == rows
        assert list(tables[table][0]) == list(cells[0])
    assert [row["test"] for row in tables["runs"]] == [run["test"] for run in runs]
    assert {(row["output"], row["score"]) for row in tables["rollouts"]} == {("yes", 1), ("no", 0)}
    one = toy.sgpo("export", "--run", runs[1]["run"], "--table", "runs", "-o", "-")
    assert one.json["run"] == runs[1]["run"]


def test_model_output_stays_text_in_a_spreadsheet(toy):
    toy.write("harness/app.sh", APP.replace("echo no", "printf '=1+1,\"x\"\\n\\033[2J'"))
    toy.run("--rounds", 0)
    text = toy.sgpo("export", "--table", "rollouts", "--format", "csv", "-o", "-").out
    assert {row["output"] for row in csv.DictReader(io.StringIO(text))} == {'\'=1+1,"x"\n\ufffd[2J'}


def test_an_export_inside_the_harness_never_enters_a_snapshot(toy):
    summary = toy.run("--rounds", 0)
    assert toy.sgpo("export", "-o", toy.folder / "harness/out").status == 0
    assert toy.run("--rounds", 0)["baseline"] == summary["baseline"]


@pytest.mark.parametrize(("output", "fix"), [("-", "--table"), ("tasks.jsonl", "-o")])
def test_a_place_that_cannot_take_it_is_named(toy, monkeypatch, output, fix):
    monkeypatch.chdir(toy.folder)
    outcome = toy.sgpo("export", "-o", output)
    assert (outcome.status, fix in outcome.err) == (2, True)


def test_exported_rollouts_enter_no_snapshot_wherever_they_are_saved(finished):
    for form in ("csv", "jsonl"):
        finished.sgpo("export", "--table", "rollouts", "--format", form, "-o", finished.folder / "harness")  # fmt: skip
        assert (finished.folder / f"harness/rollouts.{form}").exists()
    with finished.project() as project:
        assert project.snapshot_baseline() == finished.summary["baseline"]
