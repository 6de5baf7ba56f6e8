"""One deterministic problem, with nothing to hold out."""

import pytest

from tests.support.toy import CLOSENESS


@pytest.fixture
def single(toy):
    toy.solving(kind="tune", rollouts=8).tasks([{"input": "7", "target": "21"}])
    return toy.set(tasks={"single": True})


def test_the_result_is_verified_again_and_no_test_split_applies(single):
    summary = single.committed().run()
    found = summary["verification"]
    assert (summary["verdict"], summary["test"], found["reproduced"]) == ("confirmed", None, True)
    assert found["incumbent"] == summary["validation"]["incumbent"] > found["baseline"]
    assert single.rollouts("test") == 2
    assert "no test split applies" in single.sgpo("show").out.lower()
    for command in (["report"], ["report", "--nights"], ["export", "--table", "runs"], ["promote"]):
        assert (outcome := single.sgpo(*command)).status == 0, outcome.err
    assert "no test split" in single.git("log", "--all").lower()


def test_a_score_that_does_not_come_again_is_not_confirmed(single):
    counting = "open('calls', 'a').write('.')\nluck = len(open('calls').read()) / 1e6\n"
    summary = single.scoring(counting + CLOSENESS.replace("1 - abs", "0.9 + luck - abs")).run()
    assert summary["incumbent"] != summary["baseline"]
    assert (summary["verdict"], summary["verification"]["reproduced"]) == ("unconfirmed", False)
