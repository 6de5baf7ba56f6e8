import io
import os
import signal
import socket
import tarfile
from contextlib import closing

import docker
import pytest

from sgpo.config import SandboxConfig
from sgpo.harness.tree import File
from sgpo.sandbox import guest_volume
from sgpo.sandbox.container import LEASE_LABEL, DockerSandbox
from sgpo.sandbox.job import Job
from sgpo.sandbox.pool import Pool
from sgpo.store.records import Rollout, Score
from tests.support.services import alive, eventually
from tests.support.toy import PYTHON


@pytest.fixture
def shell(image, containers, tmp_path):
    config = SandboxConfig(image=image, memory_megabytes=128, processes=32)
    with Pool(DockerSandbox(config, str(tmp_path))) as pool:
        yield lambda command, **extra: pool.run(Job(command, b"", 30, 100_000, **extra))


@pytest.fixture
def engine(image):
    with closing(docker.from_env()) as client:
        yield client


def test_the_container_is_locked_down(shell):
    status = dict(
        line.split(":", 1) for line in shell("cat /proc/self/status").stdout.decode().splitlines()
    )
    assert status["Uid"].split()[0] == "65534"
    assert int(status["CapBnd"], 16) == 0
    assert status["NoNewPrivs"].strip() == "1"
    mounts = {
        m.split()[1]: m.split()[3][:2]
        for m in shell("cat /proc/mounts").stdout.decode().splitlines()
    }
    assert mounts["/"] == mounts[guest_volume.MOUNT] == "ro"
    assert shell("ls /sys/class/net").stdout.split() == [b"lo"]


def test_a_listener_on_the_host_is_out_of_reach(shell):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = shell(f"python3 -c 'import socket; socket.create_connection({listener.getsockname()!r})'".replace("'127.0.0.1'", '"127.0.0.1"'))  # fmt: skip
    assert b"ConnectionRefusedError" in result.stderr


def test_memory_and_processes_are_limited_and_the_guest_survives(shell):
    assert shell("python3 -c 'x = b\"x\" * 500_000_000'").status in (-9, 137)
    assert b"fork" in shell("for n in $(seq 100); do sleep 5 & done").stderr.lower()
    assert shell("echo fine").stdout == b"fine\n"


def test_a_container_is_reused_with_nothing_left_in_it_and_a_proposer_has_its_own(shell):
    first = shell("touch /tmp/x /dev/shm/x; cat /etc/hostname").stdout
    assert shell("cat /etc/hostname; ls /tmp/x /dev/shm/x").stdout == first
    assert shell("cat /etc/hostname", alone=True).stdout != first
    assert shell("ipcmk -Q >/dev/null; cat /etc/hostname").stdout == first
    assert shell("cat /etc/hostname").stdout != first  # what cannot be wiped retires it


def test_a_write_through_a_hard_link_is_undone(shell):
    files = {"d/a": File(b"clean")}
    assert not shell("ln d/a /tmp/x; echo dirty >/tmp/x; rm /tmp/x", files=files).stderr
    assert shell("cat d/a", files=files).stdout == b"clean"


def test_the_guest_needs_nothing_from_the_image(engine, containers, tmp_path):
    empty = io.BytesIO()
    tarfile.open(fileobj=empty, mode="w").close()
    engine.api.import_image_from_data(empty.getvalue(), "sgpo-test-empty", tag := str(os.getpid()))
    try:
        with Pool(
            DockerSandbox(SandboxConfig(image=f"sgpo-test-empty:{tag}"), str(tmp_path))
        ) as pool:
            command = [*pool.traits.python, "-c", "import sgpo.harness.runtime; print('here')"]
            assert pool.run(Job(command, b"", 30, 1_000)).stdout == b"here\n"
    finally:
        engine.images.remove(f"sgpo-test-empty:{tag}")


def test_a_host_whose_python_cannot_be_copied_takes_one_from_an_image(engine, image):
    volume = guest_volume.ensure_volume(engine, image, engine.images.get(image).id, labels={})
    command = [
        *guest_volume.PYTHON,
        "-c",
        "import sgpo.sandbox.guest, sgpo.harness.runtime; print('here')",
    ]
    try:
        mounted = [f"{volume}:{guest_volume.MOUNT}:ro"]
        assert (
            engine.containers.run(image, command, volumes=mounted, network_mode="none", remove=True)
            == b"here\n"
        )
    finally:
        engine.volumes.get(volume).remove()


def test_a_whole_run_calls_models_with_no_network(docker_toy, provider):
    docker_toy.calling(provider).set(harness={"command": "python3 -IS app.py"})
    summary = docker_toy.one_edit().run()
    assert (summary["verdict"], summary["spent"]["tokens"]) == ("confirmed", provider.billed)


def test_a_killed_container_is_retried_and_never_scored(docker_toy, containers, engine):
    docker_toy.set(tasks={"splits": [20, 4, 8]}).write("harness/app.sh", "sleep 1; echo yes")
    with docker_toy.spawn("eval") as process:
        eventually(lambda: docker_toy.stored(Rollout))
        engine.api.kill(containers()[0]["Id"])
        assert process.wait(120) == 0
    assert [score.value for score in docker_toy.stored(Score)] == [1] * 4


def test_containers_end_on_their_own_when_sgpo_dies(docker_toy, containers):
    docker_toy.write("harness/app.sh", "sleep 600")
    with docker_toy.spawn("eval") as process:
        eventually(lambda: [c["State"] for c in containers()] == ["running"] * 2)
        process.send_signal(signal.SIGKILL)
    eventually(lambda: not containers(), seconds=40)


def test_the_next_start_sweeps_what_a_killed_one_left_and_nothing_else(
    docker_toy, containers, engine, image, tmp_path
):
    docker_toy.write("harness/app.sh", "sleep 600")
    with docker_toy.spawn("eval") as process:
        killed = eventually(containers)[0]["Labels"]
        process.kill()
    docker_toy.write("harness/app.sh", "echo yes")
    with docker_toy.project() as project, project.lock.lease() as living:
        leases = (killed[LEASE_LABEL], living, "another-stores")
        made = [engine.containers.create(image, "true", labels={LEASE_LABEL: v}) for v in leases]
        try:
            assert docker_toy.sgpo("eval").status == 0
            left = {container["Id"] for container in engine.api.containers(all=True)}
            assert [container.id in left for container in made] == [False, True, True]
        finally:
            for container in made[1:]:
                container.remove()


def test_an_interrupt_just_after_a_container_is_created_leaves_none(
    docker_toy, containers, monkeypatch
):
    create = docker.APIClient.create_container

    def interrupted(*arguments, **options):
        create(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(docker.APIClient, "create_container", interrupted)
    assert (docker_toy.sgpo("eval").status, containers()) == (130, [])


def test_local_jobs_and_model_servers_end_when_sgpo_dies(toy, tmp_path):
    server = (
        f'echo $$ >{tmp_path}/server; exec "$SGPO_PYTHON" -m http.server -b 127.0.0.1 $SGPO_PORT'
    )
    toy.write("harness/app.sh", f"echo $$ >{tmp_path}/job; sleep 600")
    with toy.set(models={"agent": {"name": "openai/x", "start": server}}).spawn("eval") as process:
        eventually(lambda: (tmp_path / "job").exists() and (tmp_path / "job").read_text())
        pids = [int((tmp_path / name).read_text()) for name in ("job", "server")]
        assert all(map(alive, pids))
        process.send_signal(signal.SIGKILL)
    eventually(lambda: not any(map(alive, pids)), seconds=20)


@pytest.fixture
def no_engine(toy, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    return toy.set(sandbox={"kind": "auto"})


def test_auto_refuses_to_run_a_command_unconfined(no_engine):
    outcome = no_engine.sgpo("eval")
    assert outcome.status == 2
    assert 'sandbox.kind = "local"' in outcome.err


def test_auto_falls_back_with_a_notice_when_nothing_from_a_model_can_execute(no_engine, provider):
    no_engine.model_proposer(provider).set(
        harness={"command": None}, models={"agent": provider.model()}
    )
    outcome = no_engine.sgpo("eval")
    assert outcome.status == 0
    assert "Using the local sandbox" in outcome.err
    assert no_engine.set(sandbox={"kind": "docker"}).sgpo("eval").status == 2


def test_auto_lets_numbers_be_tuned_unconfined_until_a_proposer_has_written_code(no_engine):
    toy = no_engine.solving(kind="tune").one_edit()
    assert "Using the local sandbox" in toy.sgpo("eval").err
    toy.write("edit.py", "open('solve.py', 'a').write('pass')")
    writer = {"kind": "command", "command": f"{PYTHON} edit.py", "files": ["edit.py"]}
    assert toy.set(proposer=writer).sgpo("eval").status == 2
    toy.set(sandbox={"kind": "local"}).run()
    assert toy.solving(kind="tune").set(sandbox={"kind": "auto"}).sgpo("eval").status == 2


def test_an_interrupt_ends_every_rollout_and_container(docker_toy, containers):
    docker_toy.set(sandbox={"concurrency": 3}).write("harness/app.sh", "sleep 600")
    with docker_toy.spawn("run", "--no-prefect") as process:
        eventually(lambda: [c["State"] for c in containers()] == ["running"] * 3)
        process.terminate()
        assert process.wait(60) == 130
