"""`sgpo inspect`, and what the report makes of the same rollouts."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgpo.report.word_diff import word_diff
from sgpo.store.records import Rollout
from tests.support.evaluator import Play
from tests.support.in_memory import MAIN, obey
from tests.support.provider import tool_call

# It looks a task up with a tool, which fails on beta tasks, and then answers.
AGENT = """\
import urllib.request
def chat(messages):
    tools = [{"type": "function", "function": {"name": "find", "description": "Finds it."}}]
    body = json.dumps({"model": "m", "messages": messages, "tools": tools}).encode()
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]
task = input()
messages = [{"role": "system", "content": open("prompts/main.md").read()}, {"role": "user", "content": task}]
messages.append(called := chat(messages))
result = "Error: no such \\x1b[2J record" if "beta" in task else "found"
messages.append({"role": "tool", "tool_call_id": called["tool_calls"][0]["id"], "content": result})
print(chat(messages)["content"])
"""


def ids_in(toy, split):
    with toy.project() as project:
        return [task.id for task in project.splits[split]]


def rows_of(toy):
    return [json.loads(line) for line in (toy.folder / "tasks.jsonl").read_text().splitlines()]


def test_with_no_run_it_shows_the_last_two_versions_whole(toy, provider):
    def answer(request):
        if len(request["messages"]) == 2:
            return tool_call("find", id=7)
        return "yes" if "Agree" in request["messages"][0]["content"] else "no"

    assert "Nothing has been scored yet" in toy.sgpo("inspect").err
    toy.calling(provider, AGENT).set(tasks={"splits": [22, 5, 5]})
    provider.answer = answer
    toy.sgpo("eval")
    failing = toy.sgpo("inspect", "--json").json
    assert (failing["tried"], failing["tasks"]) == (5, 27)
    assert set(failing["causes"]) == {"find returned an error", "it answered 'no' for 'yes'"}
    task = failing["causes"]["find returned an error"][0]["task"]
    toy.write("harness/prompts/main.md", "Agree.\n")
    toy.sgpo("eval")

    found = toy.sgpo("inspect", task.removeprefix("#"), "--json").json
    old, new = (version["rollout"] for version in found["versions"])
    assert (found["split"], found["target"], old["score"], new["score"]) == ("validation", "yes", 0, 1)  # fmt: skip
    assert [turn["text"].strip() for turn in new["transcript"]] == [
        "Agree.", found["input"], 'find({"id": 7})', "Error: no such \x1b[2J record", "yes",
    ]  # fmt: skip
    assert (old["tokens"] > 0, bool(old["feedback"])) == (True, True)
    text = toy.sgpo("inspect", task).out
    assert any("Answer the question." in n and "Agree." in n for n in text.splitlines())
    assert ("find: Finds it." in text, "\x1b" in text) == (True, False)


def test_it_shows_a_runs_two_versions_and_follows_a_task_through_edits_to_the_file(sim):
    summary, task = sim.run(), ids_in(sim, "validation")[0]
    found = sim.sgpo("inspect", task, "--json").json
    assert [v["snapshot"] for v in found["versions"]] == [summary["baseline"], summary["incumbent"]]
    assert [v["rollout"]["output"] for v in found["versions"]] == ["no", "yes"]
    assert sim.sgpo("inspect", "--json").json["causes"] == {}
    assert sim.sgpo("inspect", "--snapshot", "baseline", "--json").json["causes"]

    sim.tasks([{"input": "gamma 99", "target": "yes", "split": "validation"}, *rows_of(sim)])
    moved = sim.sgpo("inspect", int(task[1:]) + 1, "--json").json
    assert (moved["input"], moved["versions"]) == (found["input"], found["versions"])
    assert [v["rollout"] for v in sim.sgpo("inspect", 1, "--json").json["versions"]] == [None] * 2
    assert "no task 'nine'" in sim.sgpo("inspect", "nine").err


def test_a_score_against_an_older_target_is_marked(finished):
    task = ids_in(finished, "validation")[0]
    finished.tasks(row | {"target": "no"} for row in rows_of(finished))
    assert "scored before the task changed" in finished.sgpo("inspect", task).out
    finished.sgpo("eval", "incumbent")
    rollout = finished.sgpo("inspect", task, "--json").json["versions"][1]["rollout"]
    assert (rollout["score"], rollout["is_stale"]) == (0, False)


@pytest.mark.parametrize("fixed_by_the_file", [False, True])
def test_a_test_task_is_shown_only_at_the_price_of_leaving_the_split(sim, fixed_by_the_file):
    splits = ["optimisation", "validation", "test"] * 14 if fixed_by_the_file else [""] * 42
    sim.tasks({"input": f"alpha {n}", "target": "yes", "group": f"g{n % 21}", "split": s} for n, s in enumerate(splits))  # fmt: skip
    sim.run()
    before, validation = ids_in(sim, "test"), ids_in(sim, "validation")
    refused = sim.sgpo("inspect", before[0])
    assert (refused.status, refused.out, "--reveal" in refused.err) == (2, "", True)
    assert ids_in(sim, "test") == before
    shown = sim.sgpo("inspect", before[0], "--reveal", "--json").json
    assert (len(shown["revealed"]), shown["versions"][1]["scores"]) == (2, [1])
    sim.tasks([*rows_of(sim), {"input": "alpha new", "target": "yes", "group": shown["metadata"]["group"]}])  # fmt: skip
    assert ids_in(sim, "test") == [task for task in before if task not in shown["revealed"]]
    assert {*shown["revealed"], "#43"} <= set(ids_in(sim, "optimisation"))
    assert ids_in(sim, "validation") == validation
    assert sim.sgpo("inspect", before[0]).status == 0


def test_a_revealed_group_stays_out_though_its_tasks_are_reworded_and_no_run_is_robbed(sim):
    rows = [{"input": f"alpha {n}", "target": "yes", "group": f"g{n}", "split": s} for n, s in enumerate(["optimisation", "validation", "test"] * 8)]  # fmt: skip
    sim.tasks(rows)
    sim.run(rounds=0)
    with sim.project() as project, project.lock.as_runner():
        assert "A run is at work" in sim.sgpo("inspect", 3, "--reveal").err
    assert sim.sgpo("inspect", 3, "--reveal").status == 0
    sim.tasks(row | {"input": f"{row['input']}!"} for row in rows)
    assert "#3" in ids_in(sim, "optimisation")


def test_a_test_rollout_from_an_older_store_is_not_shown_under_its_old_id(sim):
    sim.run()
    with sim.project() as project:
        project.database.save(*(r.replace(input_key=None) for r in project.database.find(Rollout)))
    task = ids_in(sim, "test")[0]
    rows = rows_of(sim)
    rows.insert(int(task[1:]) - 1, {"input": "new", "target": "yes", "split": "validation"})
    sim.tasks(rows)
    assert [v["rollout"] for v in sim.sgpo("inspect", task, "--json").json["versions"]] == [None] * 2  # fmt: skip


def test_revealing_the_tasks_that_broke_buys_no_confirmation(sim):
    sizes = {"optimisation": 4, "validation": 8, "test": 16}
    names = [(split, n) for split, size in sizes.items() for n in range(size)]
    sim.tasks({"id": f"{s}{n}", "input": f"{s}{n}", "target": "yes", "split": s} for s, n in names)
    losers = [f"test{n}" for n in range(6)]
    sim.harness = lambda prompts, task, _: Play(("edit" in prompts[MAIN]) != (task in losers))
    first = sim.appending("edit").set(release={"every": 1}).run(rounds=1)
    for task in losers:
        assert sim.sgpo("inspect", task, "--reveal").status == 0
    second = sim.run(rounds=0)
    assert (first["verdict"], second["verdict"], second["test"]) == ("unconfirmed",) * 2 + (None,)
    assert "only been taken out" in second["release"]["reason"]


def test_the_report_doubts_a_target_and_shows_no_test_task(sim):
    kinds = {"mislabelled": "maybe", "varied": "yes", "dressed": "yes"}
    odd = [{"id": k, "input": f"{k} x", "target": t, "split": "validation"} for k, t in kinds.items()]  # fmt: skip
    sim.tasks([*(row | {"input": f"{row['input']} text"} for row in rows_of(sim)), *odd])
    own = {"mislabelled": lambda _: "**No.**", "varied": str, "dressed": lambda _: "I say yes"}
    sim.harness = lambda p, kind, seed: own[kind](p) if kind in own else obey(p, kind, seed)
    sim.set(search={"admission": "full"}).run()
    page = Path(sim.sgpo("report", "--json").json["file"]).read_text()
    assert (page.count("card case doubted"), page.count("card case failing")) == (1, 2)
    assert "versions answered: **No.**" in page
    with sim.project() as project:
        assert all(task.input in page for task in project.splits.validation)
        assert not any(task.input in page for task in project.splits.test)


def test_exported_rollouts_join_with_the_summary_and_outlast_a_reordered_file(sim):
    summary, inputs = sim.run(), {f"#{n}": row["input"] for n, row in enumerate(rows_of(sim), 1)}

    def exported():
        lines = sim.sgpo("export", "--table", "rollouts", "-o", "-").out.splitlines()
        return [json.loads(line) for line in lines]

    sim.tasks(rows_of(sim)[::-1])
    rows = exported()
    assert all((row["input"], row["target"]) == (inputs[row["task"]], "yes") for row in rows)
    scored = {c["snapshot"] for c in summary["candidates"] if c["score"] is not None}
    assert {row["snapshot"] for row in rows} == scored | {summary["baseline"]}
    (sim.folder / "tasks.jsonl").unlink()
    assert [row["input"] for row in exported()] == [None] * len(rows)


@given(st.text("ab \n.漢"), st.text("ab \n.漢"))
def test_a_word_diff_loses_nothing_and_what_it_leaves_unmarked_is_shared(one, other):
    sides = word_diff(one, other)
    assert ["".join(part for part, _ in side) for side in sides] == [one, other]
    old, new = ("".join("".join(p for p, own in side if not own).split()) for side in sides)
    assert old == new


def test_a_word_diff_marks_whole_words():
    old, new = word_diff("Refund the order today.", "Refund the orders today.")
    assert [[part for part, own in side if own] for side in (old, new)] == [["order "], ["orders "]]
