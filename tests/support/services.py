"""Real services. In CI a missing one fails the test; elsewhere it skips, with the reason."""

import os
import socket
import time
from pathlib import Path

import pytest


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def shared_data(path):
    folder = os.environ.get("SGPO_TEST_DATA")
    if not folder or not (Path(folder) / path).exists():
        missing(f"SGPO_TEST_DATA does not name a folder that holds {path}")
    return Path(folder) / path


def eventually(condition, seconds=90, every=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every)
    return value


def alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
