"""The sgpo command, in a fork of a process that has done its slow imports."""

import multiprocessing
import os
import sys
from multiprocessing.process import BaseProcess

from sgpo import api, cli  # noqa: F401 - the API imports all of the engine
from sgpo.models import provider

provider._litellm()
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__])


def start_sgpo(*arguments: str) -> BaseProcess:
    process = _CONTEXT.Process(target=_main, args=arguments)
    process.start()
    return process


def _main(*arguments: str) -> None:
    quiet = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(quiet, stream)
    sys.argv = ["sgpo", *arguments]
    cli.main()
