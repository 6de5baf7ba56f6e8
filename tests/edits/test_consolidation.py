import json

import pytest

from sgpo.edits.consolidation import apply_decisions, rebase_bank
from sgpo.edits.invalid import Invalid
from sgpo.harness.bank import parse_bank
from tests.support.toy import PYTHON

BANK = "My remark.\n\n## facts\n- One.\n- Two.\n\n## skills\n- Three.\n"


def after(bank, *decisions):
    return apply_decisions(bank, "\n".join(map(json.dumps, decisions)))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_four_decisions_leave_every_other_line_alone(newline):
    result = after(
        BANK.replace("\n", newline),
        {"do": "archive", "id": 1},
        {"do": "update", "id": "3", "text": "Three,\nmended."},
        {"do": "add", "category": "Facts", "text": "Four."},
        {"do": "add", "category": "facts", "text": "two."},
        {"do": "skip"},
    )
    wanted = "My remark.\n\n## facts\n- Two.\n- Four.\n\n## skills\n- Three, mended.\n\n## archived\n- One.\n"
    assert result == wanted.replace("\n", newline)


def test_a_wrapped_entry_is_one_entry():
    bank = "- The lamp is never\n  at the mill.\n- Two.\n"
    assert parse_bank(bank) == {"general": ["The lamp is never at the mill.", "Two."]}
    assert after(bank, {"do": "update", "id": 1, "text": "One."}) == "- One.\n- Two.\n"


def test_an_edit_keeps_its_categories_without_the_edit_that_made_their_headings():
    first = after(BANK, {"do": "archive", "id": 1})
    second = after(first, {"do": "archive", "id": 1})
    assert parse_bank(rebase_bank(first, BANK, second)) == {
        "facts": ["One."],
        "skills": ["Three."],
        "archived": ["Two."],
    }


def test_a_full_category_archives_its_oldest_and_the_archive_is_bounded_too():
    bank = parse_bank(
        after("", *({"do": "add", "category": "facts", "text": f"No. {n}"} for n in range(170)))
    )
    assert bank == {
        "facts": [f"No. {n}" for n in range(90, 170)],
        "archived": [f"No. {n}" for n in range(10, 90)],
    }


@pytest.mark.parametrize(
    "decision", ["words", {"do": "archive", "id": 0}, {"do": "add", "text": "..."}, {"do": "erase"}]
)
def test_a_decision_that_cannot_be_applied_is_malformed(decision):
    with pytest.raises(Invalid, match="malformed reply"):
        after(BANK, decision)


def test_another_proposer_cannot_pass_the_limit_either(toy):
    toy.write("edit.py", "open('bank.md', 'w').write(''.join(f'- No. {n}\\n' for n in range(81)))")
    toy.one_edit().set(harness={"bank": "bank.md"}, search={"method": "sgpo"})
    assert "general would have 81 entries, of 80" in toy.run()["candidates"][0]["reason"]


# It proposes a note on every task, of any split, and obeys its bank.
NOTING = """\
import json, os
task = input()
print(json.dumps({"note": "I saw " + task}), file=open(os.environ["SGPO_TRACE"], "w"))
bank = open("bank.md").read() if os.path.exists("bank.md") else ""
print("no" if "Say no" in bank else "yes" if "Say yes" in bank or "1" in task[-2] else "no")
"""


def noting(toy, provider, lesson):
    """The consolidator copies every note that it is shown."""

    def answer(request):
        prompt = request["messages"][0]["content"]
        notes = prompt.partition("<notes>\n")[2].partition("</notes>")[0].splitlines()
        return "\n".join(json.dumps({"do": "add", "text": text}) for text in [lesson, *notes])

    provider.answer = answer
    toy.write("harness/app.py", NOTING)
    toy.tasks({"input": f"[{n}]", "target": "yes"} for n in range(100, 140))
    toy.model_proposer(provider).set(harness={"command": f"{PYTHON} app.py", "bank": "bank.md"})
    summary = toy.one_edit().run("--rounds", 4)
    return summary, [c for c in summary["candidates"] if c["scope"] == "memory"]


def test_a_good_lesson_is_admitted_and_nothing_held_out_reaches_the_bank(toy, provider):
    summary, candidates = noting(toy, provider, "Say yes.")
    assert candidates[0]["outcome"] == "admitted"
    assert "+- Say yes." in toy.sgpo("diff").out
    everything = str(
        [toy.files(c["snapshot"]) for c in candidates if c["snapshot"]] + provider.prompts()
    )
    with toy.project() as project:
        held_out, seen = project.splits.held_out, project.splits.optimisation
    assert any(f"I saw {task.input}" in toy.files(summary["incumbent"])["bank.md"] for task in seen)
    assert (toy.rollouts("validation") > 0, toy.rollouts("test") > 0) == (True, True)
    assert [task.input for task in held_out if task.input in everything] == []
    assert (
        toy.sgpo("reject", "--edit", 1, "--reason", "Too blunt.", "--json")
        .json["objections"][0]["added"]
        .startswith("general: Say yes.")
    )


def test_a_wrong_lesson_is_rejected(toy, provider):
    summary, candidates = noting(toy, provider, "Say no.")
    assert (candidates[0]["outcome"], summary["verdict"]) == ("rejected", "unchanged")


@pytest.mark.parametrize("bullet", ["- ", "* ", "+ ", "•\t", "-\xa0"])
def test_a_lesson_is_read_whatever_its_bullet(bullet):
    bank = f"#\xa0Places\n{bullet}The mill shuts\n  at noon.\nA remark.\n"
    assert parse_bank(bank) == {"places": ["The mill shuts at noon."]}
