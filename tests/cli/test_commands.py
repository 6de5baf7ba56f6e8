import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import typer

from sgpo.cli import app, commands
from tests.support.toy import cli


def imports_of(*arguments, **options):
    """Runs sgpo in a process of its own. Returns what it printed, and the modules it imported."""
    program = [sys.executable, "-X", "importtime", "-c", "from sgpo.cli import main; main()"]
    done = subprocess.run(
        [*program, *arguments], capture_output=True, text=True, check=True, **options
    )
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_lists_every_command_and_imports_no_engine():
    said, imported = imports_of("--help")
    files = Path(commands.__file__).parent.glob("[a-z]*.py")
    assert all(f" {file.stem} " in said for file in files)
    assert "typer" in imported
    assert not imported & {"sgpo.api", "sqlalchemy", "prefect", "litellm"}


def test_every_command_takes_json_and_a_config():
    for name, command in typer.main.get_command(app).commands.items():
        assert {"--json", "-c"} <= {flag for option in command.params for flag in option.opts}, name


def test_the_version_is_the_installed_one():
    assert cli("--version").out == f"sgpo {metadata.version('sgpo')}\n"


def test_show_works_in_an_ascii_locale_and_imports_no_slow_library(finished):
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    said, imported = imports_of("show", cwd=finished.folder, env=env)
    assert "gain +" in said
    assert "sgpo.report.summary" in imported
    assert not imported & {"prefect", "litellm", "matplotlib", "scipy"}


def test_a_run_ends_with_what_changed_the_gain_the_cost_and_what_to_type(toy):
    outcome = toy.sgpo("run", "--no-prefect")
    assert "Round 2 of 2 · level 1 · best" in outcome.err
    assert " left" in outcome.err
    for part in (
        "is confirmed",
        "Changed",
        "gain +1.000 (",
        "interval",
        "rollouts",
        "sgpo promote",
    ):
        assert part in outcome.out
    assert "Prompts     21 → 46 characters" in outcome.out


def test_runs_show_diff_and_eval_find_a_run(finished):
    toy = finished
    first, second = toy.summary, toy.run("--fresh", "--rounds", 0)
    assert [run["run"] for run in toy.sgpo("runs", "--json").json] == [second["run"], first["run"]]
    assert "+1.000" in toy.sgpo("runs").out
    assert toy.sgpo("show", "--json").json == second
    assert "admitted" in toy.sgpo("show", first["run"], "--candidates").out
    assert "+handle" in toy.sgpo("diff", first["run"], "--json").json["patch"]
    result = toy.sgpo("eval", first["incumbent"][:8], "--split", "optimisation", "--json").json
    assert (result["snapshot"], result["tasks"], result["score"]) == (first["incumbent"], 16, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show"], "no run yet"),
        (["eval", "nothing"], "no snapshot or git revision 'nothing'"),
        (["eval", "--split", "train"], "--split"),
        (["run", "--tokens", "0"], "--tokens"),
    ],
)
def test_bad_input_exits_2_and_prints_nothing_on_standard_output(toy, arguments, message):
    outcome = toy.sgpo(*arguments, "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_missing_configuration_says_how_to_get_one(tmp_path):
    outcome = cli("run", "-c", tmp_path / "sgpo.toml")
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert "sgpo init" in outcome.err


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "score.py").write_text("mine")
    assert cli("init", tmp_path, "--example", "agentx").status == 2
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    assert "agentx, circle-packing" in cli("init", tmp_path, "--example", "nothing").err


def test_text_from_a_model_cannot_drive_the_terminal(toy):
    toy.set(proposer={"command": r"printf '\033[2J[bold]x' >&2; exit 1"})
    said = toy.sgpo("run", "--no-prefect", "--rounds", 1).err + toy.sgpo("show", "--candidates").out
    assert "\033" not in said
    assert "[2J[bold]x" in said


def test_long_work_says_where_it_stands_though_there_is_no_terminal(toy, monkeypatch):
    monkeypatch.setattr("sgpo.cli.terminal.QUIET_SECONDS", 0.02)
    toy.write("harness/app.sh", "sleep 0.05; echo yes")
    outcome = toy.sgpo("eval", "--json")
    assert (outcome.json["score"], "of up to 8 rollouts" in outcome.err) == (1, True)
