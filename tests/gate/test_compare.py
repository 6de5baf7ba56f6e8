"""`sgpo compare`: its verdicts in memory, and its revisions and outputs through the command."""

from contextlib import contextmanager
from random import Random
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from sgpo.errors import CapReached, Outage, SgpoError
from sgpo.gate.compare import compare
from tests.support.evaluator import Play
from tests.support.in_memory import MAIN
from tests.support.provider import Reply
from tests.support.toy import cli

GOOD, HOSTILE = "handle alpha\nhandle beta\n", "| <img src=x> @all [a](b) `` ``` \x1b[2J \uffff"


def tasks(must_pass=(), **sizes):
    sizes = {"optimisation": 4, "validation": 20, "test": 4} | sizes
    splits = [split for split, size in sizes.items() for _ in range(size)]
    return [
        {"id": f"t{n}", "input": f"t{n}", "target": "yes", "split": split, "must_pass": n in must_pass}
        for n, split in enumerate(splits)
    ]  # fmt: skip


def compared(sim, score, rows=None, change="changed"):
    """`score` gets whether the version is the new one, the task's number and the seed."""

    @contextmanager
    def opener(project, account):
        with sim.open_services(project, account) as services:
            yield services.evaluator

    def harness(prompts, task, seed):
        found = score(change in prompts[MAIN], int(task[1:]), seed)
        return found if isinstance(found, Play) else Play(found, tokens=10)

    sim.harness = harness
    sim.tasks(rows or tasks())
    sim.write(f"harness/{MAIN}", "Answer.\n")
    with sim.project() as project:
        base = project.snapshot_baseline()
    sim.write(f"harness/{MAIN}", change)
    with sim.project() as project:
        return compare(project, base, None, "validation", opener=opener)


@pytest.mark.parametrize(("broken", "verdict"), [(0, "no regression"), (4, "no regression"), (5, "regression")])  # fmt: skip
def test_five_tasks_that_break_are_the_fewest_that_show_a_regression(sim, broken, verdict):
    outcome = compared(sim, lambda new, n, _: not (new and 4 <= n < 4 + broken))
    assert (outcome.verdict, outcome.passed) == (verdict, broken < 5)
    assert outcome.broken == [f"t{n}" for n in range(4, 4 + broken)]
    assert outcome.difference == pytest.approx(-broken / 20)
    assert (outcome.interval[1] < 0) == (broken == 5)
    assert outcome.spent.rollouts == 40


def test_a_gain_passes_and_its_cost_is_told(sim):
    outcome = compared(sim, lambda new, *_: Play(new, tokens=30 if new else 10))
    assert (outcome.verdict, len(outcome.fixed)) == ("improvement", 20)
    assert outcome.cost.change == pytest.approx(2)


@pytest.mark.parametrize("task", [0, 9])  # in optimisation, and in validation
def test_one_must_pass_task_that_keeps_failing_stops_the_change(sim, task):
    outcome = compared(sim, lambda new, n, _: not (new and n == task), tasks(must_pass=[task, 10]))
    assert (outcome.verdict, outcome.failed_must_pass) == ("must-pass", [f"t{task}"])


def test_a_must_pass_task_that_failed_by_luck_or_fails_in_both_does_not(sim):
    seen = set()

    def score(new, n, seed):
        is_first = new and n == 9 and not seen and not seen.add(seed)
        return not is_first and n != 10

    outcome = compared(sim, score, tasks(must_pass=[9, 10, 25]))
    assert (outcome.passed, outcome.broken) == (True, ["t9"])
    never, hidden = outcome.warnings
    assert ("t10" in never, "holds 1 must-pass task" in hidden) == (True, True)


def test_a_model_that_gets_worse_meanwhile_is_not_blamed_on_the_change(sim):
    calls = iter(range(1_000))
    assert compared(sim, lambda *_: next(calls) < 21).passed


def test_running_it_again_costs_nothing_and_buys_no_second_chance(sim):
    first, second = (compared(sim, lambda *_: Random().random()) for _ in range(2))
    assert (first.spent.rollouts, second.spent.rollouts) == (40, 0)
    assert second.tasks == first.tasks


def test_after_an_outage_half_a_pair_is_not_reused(sim):
    calls = iter(range(1_000))

    def down_after_21(*_):
        if next(calls) == 21:
            raise Outage("The provider is down.")
        return 1

    with pytest.raises(Outage):
        compared(sim, down_after_21)
    outcome = compared(sim, lambda *_: 0)
    assert (outcome.base.score, outcome.new.score, outcome.spent.rollouts) == (0.5, 0.5, 20)


def test_a_cap_leaves_a_verdict_on_a_sample_or_none_at_all(sim):
    sim.set(budget={"rollouts": 250})
    outcome = compared(sim, lambda new, *_: not new, tasks(validation=150))
    assert (outcome.verdict, len(outcome.tasks)) == ("regression", 100)
    assert "allowed only 100 of 150 pairs" in outcome.warnings[0]
    with pytest.raises(CapReached):
        compared(sim.set(budget={"rollouts": 9}), lambda *_: 1, change="another")


def test_a_version_that_crashes_is_a_regression_unless_both_do(sim):
    outcome = compared(sim, lambda new, *_: Play(1, error="It crashed." if new else None))
    assert (outcome.verdict, outcome.new.crashed) == ("regression", 20)
    with pytest.raises(SgpoError, match="Both versions failed"):
        compared(sim, lambda *_: Play(1, error="It crashed."), change="another")


@pytest.fixture
def broken(toy):
    """Its commit is right on every task, and its files only on half of them."""
    toy.write("harness/prompts/main.md", GOOD)
    toy.write("harness/hostile", HOSTILE)
    toy.write("harness/app.sh", (toy.folder / "harness/app.sh").read_text().replace("echo no", "cat hostile"))  # fmt: skip
    toy.set(tasks={"splits": [1, 4, 1]}).committed()
    toy.write("harness/prompts/main.md", "handle alpha\n")
    return toy


def test_the_command_exits_3_and_names_the_tasks_in_every_form(broken):
    junit = broken.folder / "out/junit.xml"
    found = broken.sgpo("compare", "HEAD", "--json", "--junit", junit)
    ids = found.json["broken"]
    assert (found.status, found.json["new"]["name"], len(ids) > 5) == (3, "your files", True)
    suite = ElementTree.parse(junit).find("testsuite")
    failed = [case.get("name") for case in suite if case.find("failure") is not None]
    assert failed == ["no regression", *(f"task {task}" for task in ids)]
    assert suite.get("failures") == str(len(failed))

    assert broken.sgpo("inspect", "--json").json["name"] == "your files"
    plain = broken.sgpo("compare", "main")
    assert (plain.status, all(task in plain.out for task in ids)) == (3, True)
    advice = plain.out.split("Next")[1].split()[1:-2]
    shown = broken.sgpo(*advice, "--json").json
    assert [version["scores"] for version in shown["versions"]] == [[1], [0]]

    text = broken.sgpo("compare", "HEAD", "--markdown").out
    html = MarkdownIt("gfm-like", {"linkify": False}).render(text)
    assert (html.count("<tr>"), html.count("<td>")) == (len(ids) + 1, 5 * len(ids))
    assert not any(piece in html for piece in ("<img", "<a ", "\x1b"))


def test_the_other_way_round_it_passes_and_eval_takes_a_revision_too(broken):
    broken.git("commit", "-am", "Break it")
    assert broken.sgpo("compare", "HEAD", "HEAD~1", "--json").json["verdict"] == "improvement"
    assert broken.sgpo("eval", "HEAD~1", "--json").json["score"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["HEAD", "--split", "test"], "does not use the test split"),
        (["origin/main"], "fetch the revision"),
        (["--", "--all"], "no snapshot or git revision"),
        (["HEAD", "--json", "--markdown"], "Keep one"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(broken, arguments, message):
    outcome = cli("compare", "-c", broken.config, *arguments)
    assert (outcome.status, message in outcome.err, broken.rollouts("compare")) == (2, True, 0)


def test_a_revision_is_what_a_checkout_of_it_would_be(toy, tmp_path):
    """With line endings converted, a link, a submodule, and without secrets or the tasks."""
    library = type(toy)(tmp_path / "library").committed()
    toy.write(".gitattributes", "*.md text eol=crlf\n")
    toy.write("harness/prompts/main.md", "One.\r\nTwo.\r\n")
    toy.write("harness/.env", "KEY=secret")
    (toy.folder / "tasks.jsonl").rename(toy.folder / "harness/tasks.jsonl")
    (toy.folder / "harness/link").symlink_to("app.sh")
    toy.set(tasks={"path": "harness/tasks.jsonl"}).committed()
    toy.git("-c", "protocol.file.allow=always", "submodule", "add", library.folder, "harness/lib")
    toy.git("commit", "-m", "Add a library")
    index = (toy.folder / ".git/index").read_bytes()
    same = toy.sgpo("compare", "HEAD", "--json").json
    assert (same["verdict"], same["spent"]["rollouts"]) == ("same files", 0)
    files = toy.files(same["base"]["snapshot"])
    assert {"lib/edit.py", "link"} <= files.keys()
    assert not {".env", "tasks.jsonl"} & files.keys()
    assert (toy.folder / ".git/index").read_bytes() == index


def test_a_revision_that_the_settings_do_not_fit_is_named(toy):
    toy.committed().git("mv", "harness/prompts", "harness/texts")
    outcome = toy.set(harness={"agents": ["texts/*.md"]}).sgpo("compare", "HEAD")
    assert (outcome.status, "sgpo.toml does not fit HEAD" in outcome.err) == (2, True)


def test_running_it_again_does_not_wash_out_crashes_that_come_at_times(toy):
    toy.write("harness/prompts/main.md", GOOD)
    toy.set(tasks={"splits": [1, 2, 1]}).committed()
    toy.write("harness/app.sh", "[ $((SGPO_SEED % 2)) = 0 ] && echo yes")
    first, second = (toy.sgpo("compare", "HEAD", "--json").json for _ in range(2))
    assert 0 < first["new"]["crashed"] < 16
    assert second["spent"]["rollouts"] == first["spent"]["rollouts"] == 32


def test_a_change_that_the_judge_declines_does_not_escape(toy, provider):
    def judge(request):
        is_declined = "unspeakable" in str(request["messages"])
        return Reply("", finish_reason="content_filter") if is_declined else '{"score": 1}'

    provider.answer = judge
    toy.write("harness/app.sh", "echo fine")
    toy.set(scorer={"kind": "rubric", "rubric": "Is it kind?"}, models={"judge": provider.model()})
    toy.committed().write("harness/app.sh", "echo unspeakable")
    outcome = toy.sgpo("compare", "HEAD", "--json")
    assert (outcome.status, outcome.json["unscored"], outcome.json["difference"]) == (3, {}, -1)
