"""Ending every process that a job started, however it detached itself."""

import contextlib
import ctypes
import os
import signal
import sys

_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36


def in_container() -> bool:
    return os.getpid() == 1


def take_charge() -> None:
    """Makes orphans this process's children, and hides its memory and streams from jobs."""
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def prefer_for_oom_kill(process: int) -> None:
    """When memory runs out, the job dies and the guest does not."""
    with contextlib.suppress(OSError), open(f"/proc/{process}/oom_score_adj", "w") as score:
        score.write("1000")


def end_all(group: int) -> None:
    _kill(-group)
    while True:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            # As the container's first process, "every process" is exactly the job's.
            for process in [-1] if in_container() else _children():
                _kill(process)
            os.waitpid(-1, 0)
        except ChildProcessError:
            return


def _kill(process: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(process, signal.SIGKILL)


def _children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as about:
            if int(about.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(name))
    return children
