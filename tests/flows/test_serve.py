"""One `sgpo serve` for all of these, since it is slow to start, and a schedule is slow to fire."""

import json
import re
import signal
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import docker
import pytest
from playwright.sync_api import expect

from sgpo.sandbox.container import LABEL
from sgpo.store.records import Run
from tests.support.browser import chromium
from tests.support.service import Chat, Service
from tests.support.services import eventually
from tests.support.toy import APP, EDIT, Toy, essentials

pytestmark = pytest.mark.xdist_group("serve")
HOSTILE = "<img src=x onerror=alert(1)> ``` ![x](/pixel.png) [y](/link)"
ONE = {"rounds": 1, "proposals": 1}


@pytest.fixture(scope="module")
def site(tmp_path_factory, image):
    folder = tmp_path_factory.mktemp("serve")
    clock = Toy(folder / "clock").set(search=ONE, nightly={"cron": "* * * * *"})
    clock.write("edit.py", f"{EDIT}        file.write({HOSTILE!r} + '\\n')\n")
    later = f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
    team = Toy(folder / "team").gated(folder / "gate").committed()
    team.set(search=ONE, nightly={
        "cron": later, "timezone": "UTC", "promote": True, "notify": "custom-webhook/ops",
        "before_run": "test ! -e broken", "after_promote": "echo $SGPO_BRANCH >>announced",
    })  # fmt: skip
    stuck = Toy(folder / "stuck").set(
        sandbox={"kind": "docker", "image": image}, store={"project": str(folder)}, nightly={"cron": later, "timezone": "UTC"}
    )  # fmt: skip
    stuck.write("harness/app.sh", "sleep 600")
    # Its harness reports an outage for as long as the file `down` exists.
    shaky = Toy(folder / "shaky").one_edit().set(nightly={"cron": later, "timezone": "UTC"})
    shaky.write("harness/app.sh", f"[ ! -e {folder}/down ] || exit 75\n{APP}")
    configs = [toy.config for toy in (clock, team, stuck, shaky)]
    with Chat() as chat, closing(Service(folder, *configs)) as service:
        chat.register(service, "ops")
        yield SimpleNamespace(
            folder=folder, service=service, chat=chat, clock=clock, team=team, stuck=stuck, shaky=shaky
        )  # fmt: skip
        chat.shutdown()
    assert "Traceback" not in service.log.read_text()


@pytest.fixture
def by_hand(site, toy, tmp_path, monkeypatch):
    """A `sgpo run` that reports to the service's server, and is held up in its first round."""
    monkeypatch.setenv("PREFECT_API_URL", f"{site.service.url}/api")
    monkeypatch.setenv("PREFECT_HOME", str(site.folder / "prefect"))
    monkeypatch.setenv("PREFECT_CLIENT_MAX_RETRIES", "1")
    toy.gated(tmp_path / "gate").set(search=ONE, outages={"wait_seconds": 0})
    with toy.spawn("run", "--json") as process:
        eventually((tmp_path / "gate.met").exists, seconds=300)
        yield process, site.service.named(toy.stored(Run)[0].id)[0]
        process.kill()


def two_nights(site):
    def finished():
        runs = site.clock.sgpo("runs", "--json").json
        return len(done := [run for run in runs if run["status"] == "finished"]) > 1 and done

    first, second = eventually(finished, seconds=400, every=2)[::-1][:2]
    site.service.post(f"/deployments/{site.service.deployment(site.clock.config)}/pause_deployment")
    return [site.clock.sgpo("show", run["run"], "--json").json for run in (first, second)]


def test_it_says_where_the_ui_is_and_when_each_harness_runs_next(site):
    announced = site.service.announced
    assert announced["ui"] == site.service.url
    assert [plan["name"].split("-")[0] for plan in announced["deployments"]][:2] == [
        "clock",
        "team",
    ]
    wait = datetime.fromisoformat(announced["deployments"][1]["next_run"]) - datetime.now(UTC)
    assert timedelta(hours=10) < wait <= timedelta(hours=12)


def test_only_its_owner_can_use_it_or_read_what_it_keeps(site):
    service, home = site.service, site.folder / "prefect"
    for auth in (None, ("sgpo", "")):
        for path in ("/deployments/filter", "/block_documents/"):
            assert service.http.post(path, auth=auth).status_code == 401
    files = [Path(service.announced["password_file"]), *home.glob("prefect.db*")]
    assert {file.stat().st_mode & 0o077 for file in files} == {0}
    assert service.password[5:] not in service.log.read_text() + json.dumps(service.announced)


def test_the_next_start_marks_a_killed_flow_run(site, by_hand, toy, tmp_path):
    process, flow_run = by_hand
    process.kill()
    (tmp_path / "gate").touch()
    with toy.spawn("resume") as resumed:
        resumed.communicate(timeout=300)
    assert (resumed.returncode, site.service.state(flow_run)["type"]) == (0, "CRASHED")
    assert "RUNNING" not in {task["state_type"] for task in site.service.of(flow_run, "task_runs")}


@pytest.fixture(scope="module")
def abandoned(site):
    """A killed `sgpo run` after which no sgpo comes. The server needs minutes to notice."""
    toy = Toy(site.folder / "abandoned").gated(site.folder / "never")
    env = {
        "PREFECT_API_URL": f"{site.service.url}/api",
        "PREFECT_HOME": str(site.folder / "prefect"),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, value)
        with toy.spawn("run") as process:
            eventually((site.folder / "never.met").exists, seconds=300)
            process.kill()
    return site.service.named(toy.stored(Run)[0].id)[0]


@pytest.mark.usefixtures("abandoned")
def test_cancelling_a_night_stops_its_containers_and_leaves_it_resumable(site):
    with closing(docker.from_env()) as engine:

        def containers():
            return engine.api.containers(all=True, filters={"label": f"{LABEL}={site.folder}"})

        night = site.service.start_night(site.stuck.config)
        eventually(lambda: [c["State"] for c in containers()] == ["running"] * 2, 300, every=1)
        site.service.cancel(night)
        assert site.service.ending(night)["type"] == "CANCELLED"
        eventually(lambda: not containers(), seconds=20)
    eventually(lambda: site.stuck.stored(Run)[0].status == "interrupted")


def test_the_schedule_fires_twice_and_the_second_run_continues_the_first(site):
    first, second = two_nights(site)
    assert second["candidates"][0]["parent"] == first["incumbent"] != first["baseline"]
    for run in (first, second):
        (flow_run,) = site.service.named(run["run"])
        assert site.service.ending(flow_run)["type"] == "COMPLETED"
        assert site.service.http.get(f"/flow_runs/{flow_run}").json()["auto_scheduled"]


def test_a_run_started_by_hand_can_be_cancelled_too(site, by_hand):
    process, flow_run = by_hand
    site.service.cancel(flow_run)
    out, err = process.communicate(timeout=120)
    assert (process.returncode, json.loads(out)["status"]) == (130, "interrupted"), err
    assert site.service.ending(flow_run)["type"] == "CANCELLED"


def test_a_killed_night_is_resumed_by_the_last_of_the_missed_ones(site):
    service, team = site.service, site.team
    two_nights(site)
    eventually(lambda: not service.running("prefect.engine"), every=1)
    night = service.start_night(team.config, rounds=2, tokens=5_000, archive="none", seed=7)
    eventually((site.folder / "gate.met").exists, seconds=300)
    (process,) = service.running("prefect.engine")
    process.kill()
    assert service.ending(night)["type"] == "CRASHED"
    (killed,) = team.stored(Run)
    chosen = [killed.settings["search"][key] for key in ("rounds", "archive", "seed")]
    assert (chosen, killed.settings["budget"]["tokens"]) == ([2, "none", 7], 5_000)

    (site.folder / "gate").touch()
    deployment, now = service.deployment(team.config), datetime.now(UTC)
    past = {"start_time": (now - timedelta(days=2)).isoformat(), "end_time": now.isoformat()}
    service.post(f"/deployments/{deployment}/schedule", **past)
    missed = service.post(
        "/flow_runs/filter",
        deployments={"id": {"any_": [deployment]}},
        flow_runs={"expected_start_time": {"before_": (now - timedelta(hours=1)).isoformat()}},
        sort="EXPECTED_START_TIME_ASC",
    )
    assert [service.ending(run["id"])["name"] for run in missed] == ["Skipped", "Completed"]
    assert [run["status"] for run in team.sgpo("runs", "--json").json] == ["finished"] * 2
    assert (team.folder / "announced").read_text().startswith(f"sgpo/{killed.id}\n")
    crash, resumed, _ = site.chat.subjects()
    assert (crash, f"sgpo/{killed.id} is ready for review" in resumed) == ("crashed", True)


def test_a_night_that_fails_tells_the_team_why(site):
    site.team.write("broken", "")
    ending = site.service.ending(site.service.start_night(site.team.config))
    assert (ending["type"], site.chat.subjects()[-1]) == ("FAILED", "failed")
    assert "before_run exited with status 1" in site.chat.messages[-1]["body"]


def test_a_night_whose_hours_are_over_pauses_and_tells_the_team(site):
    (site.team.folder / "broken").unlink(missing_ok=True)
    site.team.set(nightly={"hours": 0}).write("harness/app.sh", "exit 75")
    ending = site.service.ending(site.service.start_night(site.team.config))
    assert (ending["name"], site.chat.subjects()[-1]) == ("Outage", "paused")


def test_the_ui_shows_tasks_logs_and_artifacts_and_model_text_stays_text(site):
    (flow_run,) = site.service.named(two_nights(site)[0]["run"])
    artifacts = {a["key"].split("-")[0]: a["id"] for a in site.service.of(flow_run, "artifacts")}
    assert artifacts.keys() == {"verdict", "progress", "score", "candidates", "archive", "patch"}
    with chromium() as browser:
        page = browser.new_page(base_url=site.service.url)
        # The UI fetches fonts from elsewhere, and has its server fetch from GitHub.
        page.route(
            lambda url: not url.startswith(site.service.url) or "/collections/" in url,
            lambda route: route.abort(),
        )

        page.goto("/")
        page.locator("input[type=password]").fill(site.service.password, timeout=90_000)
        page.keyboard.press("Enter")
        page.wait_for_url("**/v2/dashboard*", timeout=90_000)  # and not the old UI

        def shows(path, text):
            for loads_left in (2, 1, 0):  # on a busy machine, Prefect's page may never fill
                page.goto(f"/v2/{path}")
                try:
                    return expect(page.get_by_text(text).first).to_be_visible(timeout=30_000)
                except AssertionError:
                    if not loads_left:
                        raise
            return None

        shows(f"runs/flow-run/{flow_run}?tab=TaskRuns", re.compile(r"round 1 · check · \w+ main"))
        shows(f"runs/flow-run/{flow_run}?tab=Logs", "Measuring the baseline")
        shows(f"runs/flow-run/{flow_run}?tab=Artifacts", "verdict-clock")
        shows(f"artifacts/artifact/{artifacts['candidates']}", "admitted")
        shows(f"artifacts/artifact/{artifacts['score']}", "against the budget spent")
        page.wait_for_function("[...document.images].some(image => image.naturalWidth > 500)")
        shows(f"artifacts/artifact/{artifacts['patch']}", HOSTILE)
        assert page.locator("img[src='x'], img[src*='pixel'], a[href='/link']").count() == 0


def test_the_server_marks_a_run_that_has_fallen_silent(site, abandoned):
    assert site.service.ending(abandoned)["type"] == "CRASHED"


@pytest.fixture
def waiting_night(site):
    (site.folder / "down").touch()
    night = site.service.start_night(site.shaky.config)
    eventually(lambda: is_waiting(site, night), seconds=300)
    return night


def is_waiting(site, night):
    state = site.service.state(night)
    return state["name"] == "Waiting" and state


def test_a_night_waits_out_an_outage_says_so_and_goes_on(site, waiting_night):
    state = eventually(lambda: is_waiting(site, waiting_night))
    assert (state["type"], "is down" in state["message"]) == ("RUNNING", True)
    assert "The next try is at" in state["message"]
    (site.folder / "down").unlink()
    assert site.service.ending(waiting_night)["type"] == "COMPLETED"
    assert [run.verdict for run in site.shaky.stored(Run)] == ["confirmed"]
    assert len(site.service.of(waiting_night, "artifacts")) == 6


def test_a_stopped_server_pauses_a_run_and_serve_starts_it_again(
    site, waiting_night, by_hand, toy, tmp_path
):
    (process, _), service = by_hand, site.service
    service.post(f"/deployments/{service.deployment(site.clock.config)}/pause_deployment")
    starts, runs = service.starts(), [run.id for run in site.shaky.stored(Run)]
    service.process.send_signal(signal.SIGSTOP)  # or it would be back too soon
    try:
        (server,) = service.running("sgpo_flows.server_app")
        server.kill()
        out, err = process.communicate(timeout=200)
    finally:
        service.process.send_signal(signal.SIGCONT)
    assert (process.returncode, json.loads(out)["status"]) == (75, "paused"), err
    assert ("Traceback" in err, "sgpo resume" in err.splitlines()[-1]) == (False, True), err
    (tmp_path / "gate").touch()
    twin = Toy(tmp_path / "twin").gated(tmp_path / "gate").set(search=ONE)
    assert essentials(toy.sgpo("resume", "--no-prefect", "--json").json) == essentials(twin.run())
    eventually(lambda: service.starts() > starts, seconds=300, every=1)
    paused = [d["name"][:5] for d in service.post("/deployments/filter") if d["paused"]]
    assert paused == ["clock"]  # as it was before

    # The night that was cut short goes on with its own run, and needs no other.
    (site.folder / "down").unlink()
    assert service.ending(waiting_night)["type"] == "COMPLETED"
    assert [run.id for run in site.shaky.stored(Run)] == runs
