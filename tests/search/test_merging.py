import pytest

from sgpo.errors import Outage
from sgpo.harness.tree import with_text
from tests.support.in_memory import MAIN, append, obey
from tests.support.toy import essentials


def proposing(sim, *lines, **search):
    """Half of the tasks are alpha and a quarter beta. Edits add these lines, and then idle ones."""
    kinds = ("alpha", "alpha", "beta", "gamma")
    splits = ("optimisation", "validation", "test")
    sim.tasks({"input": f"{kinds[n % 4]} {n}", "target": "yes", "split": splits[n % 3]} for n in range(48))  # fmt: skip
    sim.proposed = []

    def edit(brief):
        sim.proposed.append(brief.seed)
        line = dict(enumerate(lines, 1)).get(len(sim.proposed), f"idle {len(sim.proposed)}")
        return line(brief.parent.tree) if callable(line) else append(brief.parent.tree, MAIN, line)

    sim.edit = edit
    return sim.set(search={"archive": "none", **search}, sandbox={"concurrency": 1})


def handled(sim, summary):
    return [n.split()[1] for n in sim.prompt(summary["incumbent"]).splitlines() if "handle" in n]


@pytest.mark.parametrize("admission", ["race", "full"])
def test_a_runner_up_joins_the_winner_with_no_new_proposal(sim, admission):
    summary = proposing(sim, "handle beta", "handle alpha", admission=admission).run()
    assert sorted(handled(sim, summary)) == ["alpha", "beta"]
    assert len(sim.proposed) == 4
    assert [e["edit"] for e in summary["edits"]] == [f'main: add "handle {k}"' for k in ("alpha", "beta")]  # fmt: skip
    runner_up, *_, merged = summary["candidates"]
    assert (merged["merged_from"], merged["outcome"]) == (runner_up["snapshot"], "admitted")


def test_the_papers_method_loses_the_runner_up(sim):
    summary = proposing(sim, "handle beta", "handle alpha", method="robust").run()
    assert handled(sim, summary) == ["alpha"]


def test_a_runner_up_of_the_last_round_is_merged_the_next_night(sim):
    proposing(sim, "handle beta", "handle alpha", rounds=1).run()
    assert sorted(handled(sim, sim.run())) == ["alpha", "beta"]


def test_an_edit_made_on_an_archive_entry_is_applied_to_the_incumbent(sim):
    proposing(sim, "idle", "handle alpha", "handle beta", archive="random", admission="full")
    for seed in range(8):  # until the second round starts from the idle entry
        sim.proposed.clear()
        summary = sim.run(seed=seed, fresh=True)
        if summary["candidates"][2]["parent"] == summary["candidates"][0]["snapshot"]:
            break
    assert summary["candidates"][2]["parent"] == summary["candidates"][0]["snapshot"]
    assert sim.prompt(summary["incumbent"]).split("\n")[1:] == ["handle alpha", "handle beta", ""]


def test_a_conflict_drops_the_merge(sim):
    def rewrite(kind):
        return lambda tree: with_text(tree, MAIN, f"handle {kind}\n")

    summary = proposing(sim, rewrite("beta"), rewrite("alpha")).run()
    assert handled(sim, summary) == ["alpha"]
    assert [c["merged_from"] for c in summary["candidates"]] == [None] * 4


def test_a_merge_that_harms_the_winner_is_rejected_and_not_tried_again(sim):
    sim.harness = lambda p, *rest: "no" if p[MAIN].count("handle") > 1 else obey(p, *rest)
    summary = proposing(sim, "handle beta", "handle alpha", rounds=4).run()
    assert [c["outcome"] for c in summary["candidates"] if c["merged_from"]] == ["rejected"]


def test_a_run_that_pauses_on_a_merge_resumes_to_the_same_end(sim, tmp_path):
    def down_once_merged(prompts, *rest):
        if prompts[MAIN].count("handle") > 1:
            raise Outage("The provider is down.")
        return obey(prompts, *rest)

    calm = proposing(type(sim)(tmp_path / "calm"), "handle beta", "handle alpha").run()
    proposing(sim, "handle beta", "handle alpha").harness = down_once_merged
    with pytest.raises(Outage):
        sim.run()
    sim.harness = obey
    assert essentials(sim.resume()) == essentials(calm)
