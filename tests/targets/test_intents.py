"""Short runs against a real small model."""

from pathlib import Path

import pytest

from benchmarks.real_run import prepare
from tests.support.services import missing
from tests.support.toy import cli

pytestmark = pytest.mark.xdist_group("real model")


@pytest.fixture
def intents(tmp_path, image):
    if not (Path(__file__).parents[2] / ".tools/models/ready").exists():
        missing("The real model is not installed: run `make real-model`")

    def run(proposer):
        config = prepare(tmp_path / "intents", image, None, proposer)
        config.write_text(config.read_text().replace(":360m", ":360m-one-thread"))
        tasks = config.with_name("tasks.csv")
        header, *rows = tasks.read_text().splitlines(keepends=True)
        tasks.write_text("".join([header, *rows[::3]]))
        outcome = cli("run", "-c", config, "--no-prefect", "--rounds", 1, "--json")
        assert outcome.status == 0, outcome.err
        return outcome.json

    return run


def test_examples_are_proposed_replayed_and_metered(intents):
    summary = intents("examples")
    assert summary["candidates"][0]["score"] is not None
    assert summary["spent"]["tokens"] > 50 * summary["spent"]["rollouts"]
    assert not summary["simulated"]


def test_a_small_model_as_proposer_breaks_nothing(intents):
    summary = intents("model")
    assert (summary["status"], len(summary["candidates"])) == ("finished", 2)
    assert summary["spent"]["tokens_by_purpose"]["proposal"] > 0
