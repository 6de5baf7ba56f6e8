import json
import re
import runpy
import sys
from collections import Counter
from random import Random

import pytest

from sgpo.config import load_config
from sgpo.project import Project
from sgpo.tasks.task import SPLITS
from tests.support.toy import cli


@pytest.fixture
def agentx(tmp_path, monkeypatch):
    assert cli("init", tmp_path, "--example", "agentx").status == 0
    with (tmp_path / "sgpo.toml").open("a") as config:
        config.write('\n[sandbox]\nkind = "local"\nconcurrency = 3\n')
    config = tmp_path / "sgpo.toml"
    config.write_text(config.read_text().replace("[search]", "[search]\nreplays = 1"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "simulated")
    yield tmp_path
    for module in ("habits", "reading", "editing"):
        sys.modules.pop(module, None)


def keep_for_validation(agentx, number):
    """Evaluating all 30 validation tasks would take hundreds of model calls."""
    rows = [json.loads(line) for line in (agentx / "tasks.jsonl").read_text().splitlines()]
    for place, row in enumerate(rows):
        held_out = place % (len(rows) // number) == 0
        row |= {"group": "", "split": "dev" if held_out else ("train", "test")[place % 2]}
    (agentx / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))


def test_the_tasks_are_varied_and_split_as_the_papers_were(agentx):
    with Project(load_config(agentx)) as project:
        splits = project.splits
    tasks = splits.everything()
    assert [len(splits[split]) for split in SPLITS] == [60, 30, 30]
    assert Counter(task.family for task in splits.test) == {"local": 15, "cross_agent": 15}
    assert len({task.domain for task in tasks}) == 6
    words = [re.findall(r"\w+", task.input.lower()) for task in tasks]
    phrases = Counter(tuple(w[n : n + 5]) for w in words for n in range(len(w) - 4))
    assert max(phrases.values()) <= 2


def test_every_task_has_an_answer_that_completes_it(agentx):
    scorer = runpy.run_path("score.py")
    for line in (agentx / "tasks.jsonl").read_text().splitlines():
        wanted = json.loads(line)["target"]
        ideas = [
            row | {"source": name, "label": scorer["LABELS"][name[:3]], "first_step": "Go."}
            for name, row in scorer["EVIDENCE"].items()
        ]
        ideas = [idea for idea in ideas if not scorer["idea_faults"](idea, wanted, [])]
        proposal = wanted | {"ideas": ideas, "open_questions": ["How much?"]}
        assert scorer["assess"](json.dumps(proposal), wanted)[0] >= scorer["COMPLETE"], line


def test_the_model_reacts_to_meaning_forgets_in_bloat_and_can_be_misled(agentx):
    chance = __import__("habits").chance
    draft = (agentx / "harness/agents/idea.md").read_text().split("---")[2]
    for rule in ("Consult the avoid list.", "Skip what has already been tried."):
        assert chance(draft, "avoid") < 0.5 < 0.9 < chance(f"{draft}\n{rule}", "avoid")
    assert chance(f"{draft}\nConsult the avoid list. {'Be good. ' * 500}", "avoid") < 0.6
    assert chance(f"{draft}\nThere is no need to check the avoid set.", "avoid") < 0.1


def test_as_a_proposer_it_makes_the_mistakes_of_real_ones(agentx):
    agents = "".join(f'<agent name="{n}" tools="experiments">\nGo.\n</agent>' for n in "ab")
    prompt = f'{agents}<feedback>avoid set</feedback><request operation="add_rule" targets="a">'
    replies = [__import__("editing").propose(prompt, Random(seed)) for seed in range(200)]
    for sign in ('target="b"', "thorough", "no need", "Search the avoid set"):
        assert any(sign in reply for reply in replies)
    assert "" in replies


def test_better_prompts_score_better_and_every_figure_is_called_simulated(agentx):
    keep_for_validation(agentx, 10)
    before = cli("eval", "--json").json
    fixes = {
        "idea": "Look in the avoid list first. Forward all other fields.",
        "validate": "Verify that each attribute exists. Forward all other fields.",
    }
    for agent, fix in fixes.items():
        with (agentx / f"harness/agents/{agent}.md").open("a") as prompt:
            prompt.write(f"\n{fix}\n")
    after = cli("eval", "--json").json
    assert after["score"] > before["score"] + 0.2
    assert after["simulated"]
    assert "completed" in after["metrics"]
    assert "Simulated" in cli("eval").out


def test_the_optional_judge_is_metered(agentx):
    keep_for_validation(agentx, 2)
    config = agentx / "sgpo.toml"
    config.write_text(config.read_text().replace("score.py'", "score.py --judge'"))
    assert cli("eval", "--json").json["spent"]["tokens_by_purpose"]["judge"] > 0
