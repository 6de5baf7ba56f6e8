"""An outage is never a score."""

import signal
import socket
import time

import pytest

from sgpo.evaluation import runner
from sgpo.models import retries
from sgpo.search import outages
from sgpo.store.records import Rollout, Run, Score
from tests.support.provider import Raw, Reply
from tests.support.toy import APP, PYTHON, Toy, essentials, obedient


def assert_pauses_with_no_score(toy):
    outcome = toy.set(outages={"wait_seconds": 0}).attempt()
    assert (outcome.status, outcome.json["status"]) == (75, "paused"), outcome.err
    assert f"sgpo resume {outcome.json['run']}" in outcome.err.splitlines()[-1]
    assert toy.stored(Score) == []
    assert not any(rollout.error for rollout in toy.stored(Rollout))


@pytest.mark.parametrize("status", [429, 503])
def test_a_provider_outage_pauses_even_if_the_harness_swallows_it(toy, provider, status):
    toy.calling(provider)
    provider.answer = lambda request: Reply("down", status)
    assert_pauses_with_no_score(toy)
    provider.answer = obedient
    assert toy.sgpo("resume", "--no-prefect", "--json").json["verdict"] == "confirmed"


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(outages, "SHORTEST_WAIT_SECONDS", 0.05)


@pytest.mark.usefixtures("short_waits")
def test_a_run_waits_out_each_outage_anew_and_ends_as_an_undisturbed_one(toy, provider, tmp_path):
    undisturbed = Toy(tmp_path / "twin").calling(provider).one_edit().run()
    provider.requests.clear()
    # One wait uses all of these seconds up, and the second outage comes after some progress.
    toy.calling(provider).one_edit().set(outages={"wait_seconds": 0.05}, sandbox={"concurrency": 1})
    provider.answer = lambda r: Reply("", 503) if len(provider.requests) in (2, 9) else obedient(r)
    outcome = toy.attempt()
    assert (outcome.status, outcome.err.count("going on by itself")) == (0, 2), outcome.err
    assert essentials(outcome.json) == essentials(undisturbed)


@pytest.mark.usefixtures("short_waits")
@pytest.mark.parametrize(
    ("reply", "seconds", "waits"),
    [
        (Reply("down", 503), 0.05, 1),
        (Reply("pay", 402), 60, 0),
        (Reply("later", 503, headers={"Retry-After": 3_600}), 60, 0),
    ],
)
def test_a_run_pauses_once_waiting_is_of_no_use(toy, provider, reply, seconds, waits):
    toy.calling(provider).set(outages={"wait_seconds": seconds})
    provider.answer = lambda request: reply
    outcome = toy.attempt()
    assert (outcome.status, outcome.json["status"]) == (75, "paused")
    assert outcome.err.count("going on by itself") == waits


def test_a_run_that_waits_is_running_and_ctrl_c_interrupts_it(toy, provider):
    toy.calling(provider).set(outages={"wait_seconds": 900})
    provider.answer = lambda request: Reply("later", 503, headers={"Retry-After": 600})
    with toy.spawn("run", "--no-prefect") as process:
        assert any("Waiting 10 min" in line for line in process.stderr)
        assert toy.sgpo("show", "--json").json["status"] == "running"
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert (process.returncode, toy.stored(Run)[0].status) == (130, "interrupted")


def test_a_provider_that_hangs_is_not_the_harness_timing_out(toy, provider):
    toy.calling(provider).set(sandbox={"timeout_seconds": 2})
    provider.answer = lambda request: time.sleep(20)
    assert_pauses_with_no_score(toy)


def test_a_harness_that_gives_up_during_a_retry_runs_again(toy, provider):
    script = (
        "socket.setdefaulttimeout(2)\ntry: print(ask(input()))\nexcept OSError: print('gave up')"
    )
    toy.calling(provider, script, retries=2)
    busy = Reply("busy", 429, headers={"Retry-After": 4})
    provider.answer = lambda request: busy if len(provider.requests) == 1 else obedient(request)
    assert toy.sgpo("eval").status == 0
    assert {rollout.output for rollout in toy.stored(Rollout)} == {"no"}


def test_a_judge_outage_pauses_and_keeps_the_rollouts(toy, provider):
    toy.set(scorer={"kind": "rubric"}, models={"judge": provider.model()})
    provider.answer = lambda request: Reply("down", 500)
    assert_pauses_with_no_score(toy)
    assert toy.stored(Rollout)


def test_exit_75_is_retried_and_then_pauses(toy, tmp_path):
    toy.write("harness/app.sh", f"echo >> {tmp_path}/tries; [ -e {tmp_path}/up ] || exit 75\n{APP}")
    assert_pauses_with_no_score(toy.set(sandbox={"concurrency": 1}))
    assert (tmp_path / "tries").read_text() == "\n" * 3
    (tmp_path / "up").touch()
    assert toy.sgpo("resume", "--no-prefect", "--json").json["verdict"] == "confirmed"


def test_a_listed_host_that_is_down_is_an_outage_even_if_the_harness_swallows_it(toy, monkeypatch):
    monkeypatch.setattr(runner, "retry_transient", lambda budget, job: job())  # with no backoff
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = f"localhost:{deaf.getsockname()[1]}"
        toy.write("harness/app.py", f"""if True:
            import urllib.request
            try: urllib.request.urlopen("http://{host}/")
            except OSError: print("no")
        """)  # fmt: skip
        toy.set(harness={"command": f"{PYTHON} app.py"}, sandbox={"hosts": [host]})
        assert_pauses_with_no_score(toy)
    assert f"{host} cannot be reached" in toy.stored(Run)[0].error


def test_a_wrong_key_stops_the_run_at_once(toy, provider):
    toy.calling(provider, retries=5)
    provider.answer = lambda request: Reply("bad key", 401)
    outcome = toy.attempt()
    assert (outcome.status, outcome.json["status"]) == (2, "failed")
    assert "refused the key" in outcome.err
    assert len(provider.requests) <= 2  # those already in flight


def test_a_missing_key_is_named_before_a_run_begins(toy, provider):
    outcome = toy.calling(provider, api_key_env="NOT_SET_ANYWHERE").attempt()
    assert (outcome.status, toy.sgpo("runs", "--json").json) == (2, [])
    assert "NOT_SET_ANYWHERE is not set" in outcome.err


@pytest.mark.parametrize(
    "error",
    [
        Raw({"error": {"message": "Request too large", "type": "tokens", "code": "rate_limit_exceeded"}}, 429),
        Raw({"error": {"message": "Invalid schema for get_quota", "code": "invalid_function_parameters"}}, 400),
        Raw({"error": {"message": "Your input was flagged", "code": 403}}, 403),
    ],
)  # fmt: skip
def test_one_tasks_error_reaches_the_harness_and_the_run_goes_on(toy, provider, monkeypatch, error):
    monkeypatch.setattr(retries, "RATE_WINDOW_SECONDS", 0)
    toy.calling(provider)
    with toy.project() as project:
        doomed = project.splits.validation[0].input
    provider.answer = lambda r: error if r["messages"][-1]["content"] == doomed else "yes"
    assert toy.sgpo("eval", "--json").json["score"] == 7 / 8
    assert error.body["error"]["message"] in {rollout.output for rollout in toy.stored(Rollout)}


def test_a_stream_that_breaks_off_is_never_a_score(toy, provider):
    toy.calling(provider, "try: ask(input(), stream=True)\nexcept ValueError: print('yes')")
    half = Raw([{"choices": [{"index": 0, "delta": {"content": "ye"}}]}])
    provider.answer = lambda request: half if len(provider.requests) == 1 else "yes"
    assert toy.sgpo("eval", "--json").json["score"] == 1
    assert len(provider.requests) == 9


def test_a_rollout_with_a_rejected_call_is_not_reused(toy, provider):
    toy.calling(provider)
    provider.answer = lambda request: Reply("Something else.", 400)
    assert toy.sgpo("eval", "--json").json["score"] == 0
    provider.answer = lambda request: "yes"
    assert toy.sgpo("eval", "--json").json["score"] == 1


def test_a_harness_that_times_out_on_a_stalled_provider_runs_again(toy, provider):
    toy.calling(
        provider, "socket.setdefaulttimeout(3)\ntry: print(ask(input()))\nexcept OSError: pass"
    )
    provider.answer = lambda request: time.sleep(4 * (len(provider.requests) == 1)) or "yes"
    assert toy.set(sandbox={"concurrency": 1}).sgpo("eval", "--json").json["score"] == 1


def test_time_spent_waiting_for_room_in_the_budget_is_never_scored(toy, provider):
    toy.calling(provider, max_tokens=1_024).set(
        budget={"tokens": 2_000}, sandbox={"concurrency": 8, "timeout_seconds": 5}
    )
    provider.answer = lambda request: time.sleep(1.5) or "yes"
    assert "cap on tokens" in toy.sgpo("eval").err
    assert not any(rollout.error for rollout in toy.stored(Rollout))
