import json
import shutil
import tomllib

import pytest

from tests.support.services import shared_data
from tests.support.toy import cli

APP = 'import sys\nSYSTEM_PROMPT = "You answer sums."\nPROMPT_FILE = "x.md"\nask(model="gpt-4.1", text=sys.stdin.read())\n'


def initialised(folder, files, *flags):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    outcome = cli("init", folder, *flags)
    assert outcome.status == 0, outcome.err
    assert all((folder / path).read_text() == text for path, text in files.items())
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
    [("00{}", "exact"), ("[{}]", "json"), ("(B)", "regex"), ("It is the number {}.", "rubric")],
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
    ("files", "message"),
    [
        ({"prompt.md": "Go."}, "--tasks"),
        ({"tasks.jsonl": json.dumps({"input": "a"}) + '\n{"input": "b"}'}, "No agent"),
    ],
)
def test_what_is_not_found_is_named_and_nothing_is_written(tmp_path, files, message):
    for path, text in files.items():
        (tmp_path / path).write_text(text)
    assert message in cli("init", tmp_path).err
    assert len(list(tmp_path.iterdir())) == 1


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
    agents = cli("check", "-c", tmp_path / "sgpo.toml", "--offline", "--json").json["agents"]
    assert [agent["name"] for agent in agents] == ["system", "system#2"]
    assert config["models"] == {"agent": {"name": "gemini/gemini-2.0-flash"}}
    assert "left out: CLAUDE.md" in said
    assert "none was found" in said


def test_a_small_file_does_not_stand_in_for_the_real_one_with_a_bad_cell(tmp_path):
    (tmp_path / "cases.csv").write_text(sheet("{}") + "Last?;\n")
    (tmp_path / "shots.csv").write_text("input,target\na,b\nc,d\n")
    assert "cases.csv, line 32" in cli("init", tmp_path).err
