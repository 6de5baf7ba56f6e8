"""What every sandbox does."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sgpo.config import SandboxConfig
from sgpo.harness.tree import EXECUTABLE, LINK, File
from sgpo.sandbox.cluster.host import Cluster
from sgpo.sandbox.cluster.worker_cache import SandboxSpec, own_version
from sgpo.sandbox.container import DockerSandbox
from sgpo.sandbox.job import Channel, Job
from sgpo.sandbox.local import LocalSandbox, scrubbed_environment
from sgpo.sandbox.pool import Pool


@pytest.fixture(
    params=["local", "docker", pytest.param("dask", marks=pytest.mark.xdist_group("dask"))]
)
def pool(request, tmp_path):
    if request.param == "local":
        jobs = Pool(LocalSandbox(scrubbed_environment()))
    elif request.param == "docker":
        request.getfixturevalue("containers")
        config = SandboxConfig(image=request.getfixturevalue("image"))
        jobs = Pool(DockerSandbox(config, str(tmp_path)))
    else:
        order = SandboxSpec(
            SandboxConfig(kind="local"), "", None, {}, tmp_path.name, "", own_version()
        )
        jobs = Cluster(request.getfixturevalue("dask").address, order, [], wait=0)
    with jobs:
        yield jobs


def job(command, **settings):
    return Job(
        command, **{"stdin": b"", "timeout_seconds": 60, "output_bytes": 5_000_000, **settings}
    )


def test_streams_status_and_files_go_in_and_come_out(pool):
    files = {
        "bin/go": File(
            b"#!/bin/sh\ncat; echo $X >&2; echo t >$SGPO_TRACE; echo n >new; exit 4", EXECUTABLE
        )
    }
    files["link"] = File(b"bin/go", LINK)
    data = bytes(range(256)) * 8_000
    result = pool.run(job("./link", stdin=data, files=files, env={"X": "é"}, collect_bytes=1_000))
    assert (result.status, result.stderr, result.trace) == (4, "é\n".encode(), b"t\n")
    assert result.stdout == data
    assert result.files == files | {"new": File(b"n\n")}


def test_a_job_finds_nothing_of_the_one_before(pool):
    files = {"a": File(b"clean")}
    pool.run(job("echo dirty | tee a b ~/h $TMPDIR/t; mkdir -p x/y; chmod 0 x", files=files))
    assert (
        pool.run(job("cat a; ls -A . ~ $TMPDIR | grep -v : | xargs", files=files)).stdout
        == b"cleana\n"
    )


@pytest.mark.parametrize(("then", "limit"), [("true", None), ("sleep 60", "time"), ("yes", "output"), ("yes >&2", "output"), ("yes >$SGPO_TRACE", "output")])  # fmt: skip
def test_the_whole_process_tree_ends_with_the_job(pool, then, limit):
    escape = "(setsid sh -c 'sleep 600 & echo $! >pid; wait' &); until [ -s pid ]; do sleep 0.05; done; cat pid"
    result = pool.run(job(f"{escape}; {then}", timeout_seconds=3, output_bytes=10_000))
    assert result.limit == limit
    assert len(result.stdout) <= 10_000
    assert pool.run(job(f"test -e /proc/{int(result.stdout.split()[0])}")).status == 1


def test_the_relay_streams_both_ways_on_any_channel(pool):
    def shout(stream):
        while chunk := stream.read(100):
            stream.write(chunk.upper())

    script = """if True:
        import os, socket
        host, port = os.environ["ECHO"].split(":")
        with socket.create_connection((host, int(port))) as line:
            for word in (b"one", b"two"):
                line.sendall(word)
                print(line.recv(100).decode())
    """
    talk = job(
        [*pool.traits.python, "-c", script], channels={"e": Channel(shout, {"ECHO": "{address}"})}
    )
    with ThreadPoolExecutor(3) as threads:
        assert {result.stdout for result in threads.map(pool.run, [talk] * 6)} == {b"ONE\nTWO\n"}


def test_a_missing_program_is_the_jobs_failure(pool):
    assert "status 127" in pool.run(missing := job(["no-such-program"])).failure(missing)
