from tests.support.toy import PYTHON

# Always right, and an edit only saves it steps.
DAWDLING = """\
import os
steps = 2 if "handle" in open("prompts/main.md").read() else 8
open(os.environ["SGPO_TRACE"], "w").write('{"action": "think"}\\n' * steps)
print("yes")
"""


def test_the_reward_guides_the_search_and_the_release_keeps_to_the_users_score(toy):
    toy.write("harness/app.py", DAWDLING)
    search = {"admission": "full", "rounds": 1, "proposals": 1}
    toy.set(
        harness={"command": f"{PYTHON} app.py", "steps": 10}, search=search, release={"every": 1}
    )
    summary = toy.set(search={"reward": "cost-aware"}).run()
    assert summary["edits"][0]["reason"].startswith("+0.060 of reward")
    assert (summary["verdict"], summary["test"]["gain"]) == ("unconfirmed", 0)
    assert summary["validation"] == {"baseline": 1, "incumbent": 1}


def test_a_race_cannot_use_it(toy):
    outcome = toy.set(search={"reward": "cost-aware"}).attempt()
    assert (outcome.status, 'set admission = "full"' in outcome.err) == (2, True)
