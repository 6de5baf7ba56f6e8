import json
import subprocess
import sys
from collections import Counter

import pytest

from tests.support.toy import cli


@pytest.fixture
def example(tmp_path):
    assert cli("init", tmp_path, "--example", "gym-policy").status == 0
    return tmp_path


def use(example, name):
    command = [sys.executable, "use_env.py", name]
    return subprocess.run(command, cwd=example, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("name", "blank"),
    [("Acrobot-v1", -500), ("MountainCarContinuous-v0", 0), ("MiniGrid-DoorKey-5x5-v0", 0)],
)
def test_the_blank_controller_plays_a_whole_episode_from_docker(example, image, name, blank):
    assert use(example, name).returncode == 0
    episodes, config = example / "episodes.jsonl", example / "sgpo.toml"
    rows = [json.loads(line) for line in episodes.read_text().splitlines()]
    assert Counter(row["split"] for row in rows) == {
        "optimisation": 128,
        "validation": 16,
        "test": 32,
    }
    assert len({row["seed"] for row in rows}) == 176
    episodes.write_text("".join(json.dumps(rows[n]) + "\n" for n in (*range(18), 128, 144)))
    config.write_text(f'{config.read_text()}kind = "docker"\nimage = "{image}"\n')
    outcome = cli("eval", "-c", config, "--json")
    assert (outcome.json["score"], outcome.json["crashed"]) == (blank, 0), outcome.err


def test_an_unknown_environment_changes_nothing(example):
    before = (example / "episodes.jsonl").read_text()
    assert "Nothing was changed" in use(example, "Acrobat-v1").stderr
    assert (example / "episodes.jsonl").read_text() == before
