"""Work runs side by side, and nothing depends on what finishes first."""

import os
import threading

import pytest

from tests.golden.runs import OUTAGE, PAUSED, expected, pinned, write_project
from tests.support.toy import cli

# The golden harness asks a command named `outage` whether its provider is down.
TROUBLES = {"jostling": "#!/bin/sh\nsleep 0.0$(($$ % 10)); exit 1\n", "an outage": OUTAGE}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_noisy_race_ends_as_recorded_at_another_concurrency(tmp_path, monkeypatch, trouble):
    config = write_project(tmp_path / "run", PAUSED) / "sgpo.toml"
    config.write_text(config.read_text().replace("concurrency = 3", "concurrency = 9"))
    (outage := tmp_path / "outage").write_text(TROUBLES[trouble])
    outage.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    outcome = cli("run", "--no-prefect", "--json", "-c", config)
    if trouble == "an outage":
        assert outcome.status == 75
        outage.unlink()
        outcome = cli("resume", "--no-prefect", "--json", "-c", config)
    assert pinned(outcome.json) == expected("summaries")[PAUSED]


def test_a_rounds_proposals_are_in_flight_together(toy, provider):
    together = threading.Barrier(3, timeout=30)

    def answer(request):
        if "<request " in str(request):
            together.wait()
        return f'<append target="main">rule {request["seed"]}</append>'

    toy.model_proposer(provider).set(
        search={"rounds": 1, "proposals": 3}, sandbox={"concurrency": 3}
    )
    provider.answer = answer
    assert [candidate["outcome"] for candidate in toy.run()["candidates"]] == ["rejected"] * 3
