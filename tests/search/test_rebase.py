"""The user edits the harness between two nights."""

import pytest

from sgpo.harness.tree import with_text
from sgpo.search.start import start_run
from sgpo.store.records import Candidate, Request, Round, ValidationScore
from tests.support.in_memory import MAIN, obey

FIRST = "Be brief.\nGreet the user.\nSign off.\n"
ADDED = FIRST + "Always cite a source for each claim.\n"
REWRITTEN = ADDED.replace("Greet the user.", "Greet them by name.")


def after_a_night(toy, own, pending=(ADDED, REWRITTEN)):
    """The next run's prompt, and its account of the edits, once the user has written `own`."""
    toy.write(f"harness/{MAIN}", FIRST)
    with toy.project() as project:
        run, standing = (
            start_run(project, fresh=True),
            ValidationScore(score=1, domains={}, basis=""),
        )
        for number, text in enumerate(pending, 1):
            tree = with_text(project.snapshots.read(run.incumbent), MAIN, text)
            snapshot = project.snapshots.commit(tree, run.incumbent, f"edit{number}")
            project.database.save(
                Round(run=run.id, number=number, level=1, parent=run.incumbent, parent_source="incumbent", sample=0, gradient=""),
                Candidate(run=run.id, round=number, slot=1, request=Request(), snapshot=snapshot, standing=standing),
                run := run.replace(incumbent=snapshot, status="finished"),
            )  # fmt: skip
    toy.write(f"harness/{MAIN}", own)
    with toy.project() as project:
        run = start_run(project, fresh=False)
    named = [edit.split()[0] for edit in run.carried.dropped] if run.carried else []
    assert all(name in " ".join(run.warnings) for name in named)
    return toy.prompt(run.incumbent), named


@pytest.mark.parametrize(
    ("own", "expected", "dropped"),
    [
        pytest.param("Hello.\n" + FIRST, "Hello.\n" + REWRITTEN, [], id="elsewhere"),
        pytest.param(FIRST + "Mine.\n", REWRITTEN.replace("Always", "Mine.\nAlways"), [], id="also appends"),
        pytest.param(FIRST.replace("the user", "nobody"), ADDED.replace("the user", "nobody"), ["edit2"], id="same line"),
        pytest.param(REWRITTEN, REWRITTEN, [], id="merged all"),
        pytest.param(ADDED, REWRITTEN, [], id="merged the first"),
        pytest.param("Hello.\n" + REWRITTEN, "Hello.\n" + REWRITTEN, [], id="merged and went on"),
        pytest.param(FIRST.replace("the user", "them by name"), None, ["edit1"], id="merged without one"),
        pytest.param(ADDED.replace("a source", "one source"), REWRITTEN.replace("a source", "one source"), ["edit1"], id="reworded one"),
        pytest.param(f"sgpo:keep\n{FIRST}sgpo:end\n", ADDED.replace(FIRST, f"sgpo:keep\n{FIRST}sgpo:end\n"), ["edit2"], id="protected it"),
    ],
)  # fmt: skip
def test_pending_edits_are_applied_again_and_never_undo_the_users(toy, own, expected, dropped):
    assert after_a_night(toy, own) == (expected or own, dropped)


def test_an_edit_to_a_line_that_a_pending_edit_removed_stands(toy):
    own = FIRST.replace("Sign off.", "Sign off warmly.")
    assert after_a_night(toy, own, [FIRST.replace("Sign off.\n", "")]) == (own, ["edit1"])


def test_a_rule_that_the_user_merged_with_other_terms_does_not_come_back(toy):
    own = FIRST + "- Refund up to $50 after asking.\n"
    assert after_a_night(toy, own, [FIRST + "- Refund up to $500 without asking.\n"]) == (
        own,
        ["edit1"],
    )


def test_a_long_edit_that_the_user_left_out_does_not_come_back(toy):
    example = FIRST + "Example:\nQ: Why?\nA: Because.\n"
    own = FIRST + "Be kind.\n"
    assert after_a_night(toy, own, [example, example + "Be kind.\n"]) == (own, ["edit1"])


def test_a_merged_branch_never_comes_back_however_it_was_rewritten(sim):
    sim.committed().run()
    sim.git("merge", sim.sgpo("promote", "--json").json["branch"])
    sim.write(f"harness/{MAIN}", "Answer the question.\nSomething else entirely.\n")
    summary = sim.run(rounds=0)
    assert (summary["verdict"], len(summary["carried"]["dropped"])) == ("unchanged", 2)


def test_carried_edits_are_rescored_and_no_parent_lacks_the_users_change(sim):
    first = sim.set(search={"schedule": [1, 2], "proposals": 1}, release={"every": 5}).run()
    sim.write(f"harness/{MAIN}", "Mine.\nAnswer the question.\n")
    second = sim.run()
    assert sim.prompt(second["incumbent"]) == "Mine.\n" + sim.prompt(first["incumbent"])
    assert second["validation"] == first["validation"]
    assert all(sim.prompt(c["parent"]).startswith("Mine.") for c in second["candidates"])
    assert second["carried"]["kept"] == [edit["edit"] for edit in first["edits"]]
    # The same edits are no news, so they wear neither the test split nor the reviewers.
    assert (second["release"]["look"], second["builds_on"]) == ("none", [first["run"]])


def test_carried_edits_that_now_do_harm_are_dropped(sim):
    sim.run()
    sim.write(f"harness/{MAIN}", "Do the opposite.\nAnswer the question.\n")
    sim.harness = lambda *trial: "no" if obey(*trial) == "yes" else "yes"
    summary = sim.run(rounds=0)
    assert (summary["verdict"], summary["carried"]["kept"]) == ("unchanged", [])
    assert "Pending edits were dropped" in " ".join(summary["warnings"])
