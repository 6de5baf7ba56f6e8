"""The sgpo command, in a fork of a process that has done its slow imports."""

import multiprocessing
import os
import sys
import threading
from multiprocessing.connection import wait

from sgpo import api, cli  # noqa: F401 - the API imports all of the engine

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__])


class Sgpo:
    _polling = threading.Lock()  # multiprocessing loses a status that two threads ask for at once

    def __init__(self, *arguments: str) -> None:
        self._process = _CONTEXT.Process(target=_main, args=arguments)
        with self._polling:
            self._process.start()

    def wait(self, seconds: float | None = None) -> int | None:
        """Its exit status, if it has ended by then."""
        wait([self._process.sentinel], seconds)
        with self._polling:
            return self._process.exitcode

    def kill(self) -> None:
        self._process.kill()


def _main(*arguments: str) -> None:
    quiet = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(quiet, stream)
    sys.argv = ["sgpo", *arguments]
    cli.main()
