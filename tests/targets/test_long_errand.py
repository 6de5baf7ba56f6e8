import json
from pathlib import Path

import pytest

from sgpo_targets.long_errand import town
from sgpo_targets.long_errand.town import HOMES, KEPT, Errand
from tests.support.toy import cli

ROWS = Path(town.__file__).with_name("errands.jsonl").read_text().splitlines()


def test_every_errand_can_be_run_in_15_to_40_steps():
    for legs in (json.loads(row)["legs"] for row in ROWS):
        errand = Errand(legs, "amber")
        for item, person in legs:
            for action in (
                f"go {KEPT[item]}",
                f"take {item}",
                f"Go to the {HOMES[person]}.",
                f"give {item}",
            ):
                assert not errand.step(action)["done"]
        errand.step("go home")
        assert not errand.step("say birch")["done"]
        assert errand.step("say amber")["milestone"] == "home"
        assert 15 < errand.steps <= 40


def test_a_delivery_out_of_order_ends_the_errand():
    errand = Errand([["lamp", "smith"], ["rope", "miller"]], "amber")
    *_, last = map(errand.step, ["go quay", "take rope", "go mill", "give rope"])
    assert (last["done"], errand.misdelivered) == (True, True)


@pytest.fixture
def config(tmp_path, image):
    assert cli("init", tmp_path, "--example", "long-errand").status == 0
    shortest = sorted(ROWS, key=len)[:20]
    splits = ["train"] * 17 + ["dev", "test", "test"]
    rows = (
        json.dumps(json.loads(row) | {"split": s}) for row, s in zip(shortest, splits, strict=True)
    )
    (tmp_path / "errands.jsonl").write_text("\n".join(rows))
    file = tmp_path / "sgpo.toml"
    text = (
        file.read_text()
        .replace("proposals = 2", "proposals = 1")
        .replace("sample = 4", "sample = 1")
    )
    file.write_text(f'{text}\n[sandbox]\nkind = "docker"\nimage = "{image}"\nconcurrency = 2\n')
    return file


def test_its_study_compares_memory_by_success_and_steps(config):
    study = config.with_name("memory.toml")
    study.write_text(study.read_text().replace("replays = 2", "replays = 1"))
    flags = ["--rounds", 0, "--seeds", 2, "--only", "none,always", "--no-prefect", "--json"]
    summary = cli("study", study, "-c", config, *flags).json
    assert [d["measure"] for d in summary["differences"]] == [
        "final",
        "+strict_completion",
        "-steps",
    ]
    steps = {own["name"]: own["scores"]["-steps"] for own in summary["conditions"]}
    assert steps["none"] > steps["always"] >= 18
    assert (summary["differences"][2]["first"], summary["simulated"]) == ("always", True)
    assert (
        "where less is better"
        in Path(cli("report", "memory", "-c", config, "--json").json["file"]).read_text()
    )


def test_its_report_has_the_funnel(config):
    assert cli("run", "-c", config, "--rounds", 0, "--no-prefect").status == 0
    cli("report", "-c", config, "--csv", config.parent / "tables")
    header, *rows = (config.parent / "tables/milestones-before.csv").read_text().splitlines()
    assert header == "milestone,passed,failed,blocked,simulated"
    assert [row.split(",")[0] for row in rows[:2]] == ["nothing lost", "delivery 1"]
    passed = [int(row.split(",")[1]) for row in rows[1:]]
    assert passed == sorted(passed, reverse=True) != [0] * len(passed)
