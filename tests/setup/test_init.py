import shutil
import tomllib

import pytest

from tests.support.services import shared_data
from tests.support.toy import cli
from tests.support.trees import harness_of

APP = 'import sys\nSYSTEM_PROMPT = "You answer sums."\nPROMPT_FILE = "x.md"\nask(model="gpt-4.1", text=sys.stdin.read())\n'


def initialised(folder, files, *flags):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    outcome = cli("init", folder, *flags)
    assert outcome.status == 0, outcome.err
    assert all((folder / path).read_text() == text for path, text in files.items())
    if "FILL IN" not in outcome.out:
        assert cli("check", "-c", folder / "sgpo.toml", "--offline").status == 0
    return tomllib.loads((folder / "sgpo.toml").read_text()), outcome.out


def sheet(target, header="Question;Expected"):
    return f"{header}\n" + "".join(f"What is {n}?;{target.format(n)}\n" for n in range(30))


def test_it_finds_the_parts_and_says_what_it_guessed(tmp_path):
    files = {
        "main.py": APP,
        "evals/cases.csv": sheet("{}"),
        "requirements.txt": "openai\n",
        "prompts/README.md": "Docs.",
    }
    files |= {
        "prompts/tone.txt": "Be kind.",
        "package.json": '{"name": "x"}',
        "tests/test_a.py": APP,
    }
    config, said = initialised(tmp_path, files)
    assert config["harness"] == {
        "agents": ["main.py:SYSTEM_PROMPT", "prompts/*.txt"],
        "command": "python main.py",
    }
    assert config["tasks"] == {"path": "evals/cases.csv", "input": "Question", "target": "Expected"}
    assert (config["scorer"]["kind"], config["models"]["agent"]["name"]) == (
        "number",
        "openai/gpt-4.1",
    )
    assert config["sandbox"] == {"requirements": "requirements.txt"}
    assert "every target is a number" in said
    assert "exists already" in cli("init", tmp_path).err


@pytest.mark.parametrize(
    ("target", "kind"),
    [("00{}", "exact"), ("[{}]", "json"), ("(B)", "label"), ("It is the number {}.", "rubric")],
)
def test_the_scorer_suits_the_targets(tmp_path, target, kind):
    config, _ = initialised(
        tmp_path, {"system_prompt.md": "Go.", "data.csv": sheet(target, "Frage;Antwort")}
    )
    assert (config["scorer"]["kind"], config["tasks"]["target"]) == (kind, "Antwort")


def test_several_models_each_get_a_route(tmp_path):
    code = APP + 'ask(model="claude-haiku-4-5")\nembed(model="text-embedding-3-small")\n'
    config, _ = initialised(tmp_path, {"app.py": code, "cases.csv": sheet("{}")})
    assert config["models"]["routes"]["claude-haiku-4-5"]["name"] == "anthropic/claude-haiku-4-5"
    assert len(config["models"]["routes"]) == 2


@pytest.mark.parametrize(
    ("harness", "agents"), [("claude-code", 8), ("crewai/gmail-automation", 11)]
)
def test_published_harnesses_are_found(tmp_path, harness, agents):
    shutil.copytree(
        shared_data(f"harnesses/{harness}"), tmp_path / "h", copy_function=shutil.copyfile
    )
    (tmp_path / "h").chmod(0o755)
    tasks = shared_data("tasks/gsm8k/test.jsonl")
    initialised(tmp_path / "h", {}, "--tasks", tasks, "--command", "./go", "--model", "openai/x")
    checkup = cli("check", "-c", tmp_path / "h/sgpo.toml", "--offline", "--json").json
    assert (len(checkup["agents"]), sum(checkup["tasks"].values())) == (agents, 1_319)


def test_an_example_takes_another_model(tmp_path):
    config, _ = initialised(tmp_path, {}, "--example", "agentx", "--model", "openai/real")
    assert config["models"]["agent"] == {"name": "openai/real"}


@pytest.mark.parametrize(
    ("lacking", "gap", "filled"),
    [
        ("cases.csv", "tasks.path", 'path = "cases.csv"'),
        ("prompt.md", "harness.agents", 'agents = ["prompt.md"]'),
        ("main.sh", "harness.command", 'command = "sh main.sh"'),
    ],
)
def test_the_one_thing_that_is_not_found_is_marked_as_a_gap(tmp_path, lacking, gap, filled):
    files = {"cases.csv": sheet("{}"), "prompt.md": "Go.", "main.sh": "echo $(cat)", "a.py": ""}
    for path in files.keys() - {lacking}:
        (tmp_path / path).write_text(files[path])
    assert cli("init", tmp_path, "--json").json["gaps"] == [gap]
    (line,) = [n for n in (tmp_path / "sgpo.toml").read_text().splitlines() if "FILL IN" in n]
    assert line.startswith(f"# {filled.split()[0]} = ")
    outcome = cli("check", "-c", tmp_path / "sgpo.toml", "--offline")
    assert (outcome.status, f"{gap} is still to be filled in" in outcome.err) == (2, True)
    (tmp_path / lacking).write_text(files[lacking])
    (tmp_path / "sgpo.toml").write_text(
        (tmp_path / "sgpo.toml").read_text().replace(line, f"{line}\n{filled}")
    )
    assert cli("check", "-c", tmp_path / "sgpo.toml", "--offline").status == 0


def test_a_folder_with_nothing_of_a_harness_is_refused_and_nothing_is_written(tmp_path):
    assert "--agents" in cli("init", tmp_path).err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("question,category,answer", "q{},c,a", ("question", "answer")),
        ("Ticket,Notes,Tester,Expected", "t{},it is a,me,a", ("Ticket", "Expected")),
        ("sentiment,review", "good,r{}", ("review", "sentiment")),
        ("queue,text", "a,t{}", ("text", "queue")),
        ("city,month,label", "c{},m,a", (["city", "month"], "label")),
    ],
)
def test_unclear_columns_get_a_guess_that_leaks_no_note(tmp_path, header, row, columns):
    rows = "\n".join([header, *map(row.format, range(30))])
    tasks = initialised(tmp_path, {"prompt.md": "Go.", "cases.csv": rows})[0]["tasks"]
    assert (tasks["input"], tasks["target"]) == columns


def test_inline_prompts_are_found_and_developers_notes_and_sql_are_not(tmp_path):
    app = """import os
PROMPT_SQL = "select text from prompts"
ask(model=os.getenv("MODEL", "gemini-2.0-flash"), model_path="models/v2.bin", system="You sort mail.")
ask(messages=[{"role": "system", "content": "You write replies."}, {"role": "user", "content": "A b c"}])
"""
    config, said = initialised(
        tmp_path, {"lib/a.py": app, "CLAUDE.md": "Use black.", "cases.csv": sheet("{}")}
    )
    assert list(harness_of({"lib/a.py": app}, **config["harness"]).agents) == ["system", "system#2"]
    assert config["models"] == {"agent": {"name": "gemini/gemini-2.0-flash"}}
    assert "left out: CLAUDE.md" in said
    assert "fill in harness.command" in said


def test_a_small_file_does_not_stand_in_for_the_real_one_with_a_bad_cell(tmp_path):
    (tmp_path / "cases.csv").write_text(sheet("{}") + "Last?;\n")
    (tmp_path / "shots.csv").write_text("input,target\na,b\nc,d\n")
    assert "cases.csv, line 32" in cli("init", tmp_path).err
