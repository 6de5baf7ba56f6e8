import json
import os
import signal

import pytest

from sgpo.errors import InputError
from sgpo.search import outages
from sgpo.store.records import Look, Rollout, Run
from sgpo.store.studies import Study
from tests.support.evaluator import Play
from tests.support.in_memory import MAIN, InMemoryToy, obey_last_line, obey_mostly
from tests.support.services import eventually
from tests.support.toy import APP, Toy

TWO = """seeds = 2
search = { rounds = 1, proposals = 1, admission = "full" }
[conditions]
working = {}
idle.search.rounds = 0
"""


def finished(outcome):
    assert outcome.status == 0, outcome.err
    return outcome.json


def apart(toy, kind):
    """The records of each of the study's runs."""
    with toy.project() as project:
        (study,) = project.database.find(Study)
        return {
            e.name: project.database.apart(study.place(e)).find(kind) for e in study.study_runs()
        }


def test_like_conditions_cannot_be_told_apart_and_a_planted_difference_is_found(sim):
    sim.harness = obey_mostly
    summary = sim.set(release={"replays": 3}).study("""seeds = 4
        search = { rounds = 3, proposals = 1, admission = "full" }
        [conditions]
        one = {}
        same = {}
        reseeded.search.seed = 100
        planted.search.rounds = 0
    """)  # fmt: skip
    found = {frozenset([d["first"], d["second"]]): d for d in summary["differences"]}
    assert {pair for pair, d in found.items() if d["distinguishable"]} == {
        frozenset([name, "planted"]) for name in ("one", "same", "reseeded")
    }
    assert found[frozenset(["one", "same"])]["difference"] == 0
    reseeded = found[frozenset(["one", "reseeded"])]
    assert reseeded["interval"][0] < 0 < reseeded["interval"][1]
    assert reseeded["seeds_needed"] > 4
    assert "one beats planted" in summary["conclusions"][0]
    assert "cannot be told apart" in summary["conclusions"][0]


def test_its_runs_share_nothing_and_the_nights_go_on_as_if_there_had_been_none(sim, tmp_path):
    twin = InMemoryToy(tmp_path / "twin")
    first, _ = (own.run(rounds=1) for own in (sim, twin))
    looks = sim.stored(Look)
    sim.study(TWO.replace("idle.search.rounds = 0", "same = {}"))
    runs = [run for own in apart(sim, Run).values() for run in own]
    assert {(run.generation, run.baseline) for run in runs} == {(0, first["baseline"])}
    paid = {name: {rollout.key for rollout in own} for name, own in apart(sim, Rollout).items()}
    assert paid["working/0"] == paid["same/0"] != paid["same/1"]  # each paid for its own
    assert "test" not in {r.purpose for own in apart(sim, Rollout).values() for r in own}
    assert (sim.stored(Look), len(sim.sgpo("runs", "--json").json)) == (looks, 1)
    assert sim.run()["candidates"] == twin.run()["candidates"]


def test_one_budget_holds_and_the_month_counts_it(sim):
    sim.costing(15).appending("{seed}").set(budget={"monthly_tokens": 9_000})
    summary = sim.study(TWO.replace("idle.search.rounds = 0", "same = {}"), rounds=30, tokens=8_000)
    assert 3_000 < summary["spent"]["tokens"] <= 8_000
    assert any("The budget ended 4 of the 4" in warning for warning in summary["warnings"])
    left = 9_000 - summary["spent"]["tokens"]
    assert f"leaves this run only {left:,} tokens" in " ".join(sim.run(rounds=0)["warnings"])


def test_a_budget_that_buys_no_round_is_refused_with_one_that_will_do(toy, provider):
    refused = toy.calling(provider, max_tokens=5).study(TWO, "--tokens", 900)
    assert (refused.status, toy.stored(Study)) == (2, [])
    assert len(provider.requests) == 4
    enough = refused.err.split("--tokens ")[1].split(".")[0]
    planned = finished(toy.study(TWO, "--tokens", enough, "--dry-run"))
    assert (planned["status"], planned["warnings"], toy.stored(Study)) == ("planned", [], [])


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_runs_go_side_by_side_and_a_stopped_study_resumes_to_the_same_end(
    toy, tmp_path, stop, status
):
    gate, twin = tmp_path / "gate", Toy(tmp_path / "twin")
    for own in (toy, twin):
        own.gated(gate).write("study.toml", TWO)
    with toy.spawn("study", toy.folder / "study.toml", "--no-prefect", "--json") as process:
        eventually((tmp_path / "gate.met").exists)
        # The first run is held up, so only a second lane can have got to the third.
        eventually(
            lambda: [run.status for run in apart(toy, Run)["working/1"]] == ["running"], every=0.5
        )
        assert toy.study(TWO).status == toy.sgpo("gc").status == 2
        os.killpg(process.pid, stop)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in err) == (status, False)
    assert stop == signal.SIGKILL or json.loads(out)["runs_done"] == 1
    assert toy.sgpo("gc", "--days", 0).status == 0
    assert toy.sgpo("report").status == 0
    gate.touch()
    toy.write("harness/prompts/main.md", "Changed meanwhile.\n")
    resumed, whole = finished(toy.study(TWO)), finished(twin.study(TWO))
    assert (resumed["outcomes"], len(toy.stored(Study))) == (whole["outcomes"], 1)
    assert resumed["spent"]["rollouts"] == whole["spent"]["rollouts"]
    assert "kept its earlier version" in resumed["warnings"][0]


def test_an_outage_pauses_the_whole_study_unless_it_ends_in_time(toy, tmp_path, monkeypatch):
    toy.write(
        "harness/app.sh", APP.replace("echo yes", f"[ -e {tmp_path}/up ] || exit 75; echo yes")
    )
    paused = toy.set(outages={"wait_seconds": 0}).study(TWO)
    assert "same command again" in paused.err.splitlines()[-1]
    assert (paused.status, paused.json["status"], paused.json["differences"]) == (75, "paused", [])
    monkeypatch.setattr(outages.log, "warning", lambda _: (tmp_path / "up").touch())  # as it waits
    toy.set(outages={"wait_seconds": 0.1})
    assert finished(toy.study(TWO))["study"] == paused.json["study"]
    assert paused.err.index("Estimate") < paused.err.index("Detects") < paused.err.index("is down")


def test_a_finished_study_is_not_paid_for_again_and_more_seeds_add_to_it(sim):
    first = sim.set(budget={"rollouts": 600}).study(TWO)
    assert sim.study(TWO) == first
    with pytest.raises(InputError, match=r"Set budget\.rollouts to"):
        sim.study(TWO, seeds=9)
    more = sim.study(TWO, seeds=3)
    assert (more["study"], more["outcomes"][:4], len(more["outcomes"])) == (
        first["study"],
        first["outcomes"],
        6,
    )
    assert "Seeds were added" in more["warnings"][0]
    assert sim.sgpo("gc", "--days", 0, "--json").json["rollouts"] == more["spent"]["rollouts"]
    assert sim.sgpo("report", "study", "--json").json["kind"] == "study"
    again = sim.study(TWO, fresh=True, dry_run=True)
    assert (again["study"] != first["study"], again["forecast"]["deviation_from"]) == (
        True,
        first["study"],
    )
    sim.write("harness/prompts/main.md", "Changed since.\n")
    assert sim.study(TWO, dry_run=True)["status"] == "planned"


def test_at_a_shift_the_archive_is_rescored_and_forgetting_is_measured(sim):
    kinds = ("alpha", "beta")
    sim.tasks(
        {"input": f"{kinds[n % 2]} {n}", "target": "yes", "family": kinds[n % 2]} for n in range(32)
    )
    sim.harness = obey_last_line
    summary = sim.study("""seeds = 2
        both_ways = true
        phases = [{ family = "alpha", rounds = 2 }, { family = 2, rounds = 2 }]
        search = { proposals = 1, admission = "full" }
        [conditions]
        random.search.archive = "random"
        none.search.archive = "none"
    """)  # fmt: skip
    # It obeys only its last line, so to learn one family is to lose the other.
    assert [own["scores"] for own in summary["conditions"]] == [
        {"adaptation": 1, "final": 1, "forgetting": 1}
    ] * 2
    rollouts = apart(sim, Rollout)
    for name, families in (("random/0", kinds), ("random/0/reversed", kinds[::-1])):
        for phase, family in enumerate(families, 1):
            tasks = {r.task for r in rollouts[name] if r.account.endswith(f"#{phase}")}
            with sim.project() as project:
                assert {t.family for t in project.splits.everything() if t.id in tasks} == {family}
    rescored = {name for name, own in rollouts.items() if "rescoring" in {r.purpose for r in own}}
    assert rescored == {name for name in rollouts if name.startswith("random")}


def test_at_equal_tokens_a_costly_condition_has_had_fewer_rounds(sim):
    summary = sim.costing(15).study("""seeds = 2
        equal_tokens = 1_000_000
        search = { rounds = 1, proposals = 1, admission = "full" }
        [conditions]
        thrifty = {}
        costly.search.replays = 2
    """)  # fmt: skip
    thrifty, costly = summary["conditions"]
    assert summary["equal_tokens"] == thrifty["tokens"] < costly["tokens"]
    assert (
        thrifty["scores"]["equal_tokens"]
        == thrifty["scores"]["final"]
        == costly["scores"]["final"]
        > 0
    )
    assert costly["scores"]["equal_tokens"] == 0


def test_a_larger_budget_runs_a_starved_study_again(sim):
    longer = TWO.replace("rounds = 1", "rounds = 9")
    starved = sim.set(budget={"rollouts": 400}).study(longer)
    assert "(budget.rollouts), in working." in " ".join(starved["warnings"])
    assert sim.study(longer)["study"] == starved["study"]
    richer = sim.set(budget={"rollouts": 4_000}).study(longer, dry_run=True)
    assert (richer["study"] != starved["study"], richer["status"]) == (True, "planned")


def test_a_study_counts_as_one_look_however_many_runs_and_seeds_it_has(sim):
    sim.study(TWO, dry_run=True)
    assert sim.sgpo("check", "--offline", "--json").json["looks"] == 0
    sim.study(TWO)
    sim.study(TWO, seeds=3)
    assert sim.set(release={"every": 1}).run(rounds=1)["test"]["level"] == 0.004


def test_the_estimate_follows_prompts_that_grow(sim):
    def growing(prompts, kind, seed):
        return Play(float(f"handle {kind}" in prompts[MAIN]), tokens=len(prompts[MAIN]))

    sim.appending("handle alpha\n" + "An example. " * 5 + "{seed}").harness = growing
    summary = sim.study(TWO.replace("idle.search.rounds = 0", "same = {}"), rounds=3)
    assert summary["spent"]["tokens"] > 3 * summary["spent"]["rollouts"] * len(sim.prompt(apart(sim, Run)["same/0"][0].baseline))  # fmt: skip
    assert 1 / 1.5 < summary["forecast"]["tokens"] / summary["spent"]["tokens"] < 1.5
    assert (summary["forecast"]["sampled_edits"], summary["runs_done"]) == (3, 4)


def test_a_small_budget_goes_to_the_runs_and_not_to_a_sample(sim):
    planned = sim.costing(15).study(TWO, tokens=2_600, dry_run=True)
    assert (planned["forecast"]["sampled_edits"], planned["spent"]["tokens"]) == (0, 4 * 15)
