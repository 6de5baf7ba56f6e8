"""Which guest gets a job, and when guests start and end."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sgpo.errors import Halted
from sgpo.harness.tree import File
from sgpo.sandbox.guest_disk import Disk, Entry
from sgpo.sandbox.job import Job, SandboxDown
from sgpo.sandbox.local import LocalSandbox, scrubbed_environment
from sgpo.sandbox.pool import Pool
from tests.support.services import eventually


class CountingSandbox(LocalSandbox):
    def __init__(self, failures=0):
        super().__init__(scrubbed_environment())
        self.started, self._failures = [], iter(range(failures))

    def start(self):
        if next(self._failures, None) is not None:
            raise SandboxDown("The engine is restarting.")
        self.started.append(connection := super().start())
        return connection


def job(command="echo $PPID", **fields):
    return Job(command, b"", timeout_seconds=30, output_bytes=1_000, **fields)


def test_guests_that_were_started_ahead_take_the_first_jobs_even_one_that_runs_alone():
    with Pool(sandbox := CountingSandbox()) as pool:
        pool.start_ahead(2)
        eventually(lambda: len(sandbox.started) == 2)
        guests = [pool.run(job(alone=alone)).stdout for alone in (False, True, False)]
    assert len(sandbox.started) == 2
    assert guests[0] == guests[2] != guests[1]


def test_a_guest_that_failed_to_start_ahead_fails_no_job():
    with Pool(CountingSandbox(failures=1)) as pool:
        pool.start_ahead(1)
        assert pool.run(job()).status == 0


def test_closing_ends_the_guests_that_are_still_starting():
    with Pool(sandbox := CountingSandbox()) as pool:
        pool.start_ahead(4)
        eventually(lambda: sandbox.started, every=0.001)
    for connection in sandbox.started:
        with pytest.raises(ValueError, match="closed file"):
            connection.send(b"anything")
    with pytest.raises(Halted):
        pool.run(job())


def test_a_job_goes_to_the_guest_that_holds_its_files(tmp_path):
    trees = [{"name": File(name)} for name in (b"a", b"b")]
    meet = f"touch {tmp_path}/$(cat name); until [ -e {tmp_path}/a -a -e {tmp_path}/b ]; do sleep 0.02; done"
    with Pool(CountingSandbox()) as pool, ThreadPoolExecutor(2) as threads:
        first = list(threads.map(pool.run, [job(f"{meet}; echo $PPID", files=t) for t in trees]))
        again = [pool.run(job(files=tree)) for tree in trees * 2]
    assert first[0].stdout != first[1].stdout
    assert [result.stdout for result in again] == [result.stdout for result in first] * 2


def test_files_that_did_not_change_are_neither_sent_nor_written_again():
    trees = [{"big": File(b"x" * 1_000_000), "prompt": File(text)} for text in (b"a", b"b")]
    with Pool(sandbox := CountingSandbox()) as pool:
        first = pool.run(job("stat -c '%i %z' big", files=trees[0])).stdout
        sent, send = [], sandbox.started[0].send
        sandbox.started[0].send = lambda data: (sent.append(data), send(data))
        assert (
            pool.run(job("stat -c '%i %z' big; cat prompt", files=trees[1])).stdout == first + b"b"
        )
    assert sum(map(len, sent)) < 1_000


def test_without_inotify_a_copy_is_put_back_all_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    disk, file = Disk([str(tmp_path)], confined=False), tmp_path / "d/a"
    disk.put(str(file), Entry(0o100644, b"1"))
    disk.restore()
    file.write_text("2")
    (tmp_path / "d/b").touch()
    assert disk.restore().keys() == {str(file), str(tmp_path / "d/b")}
    assert (file.read_text(), len(list(file.parent.iterdir())), disk.restore()) == ("1", 1, {})
