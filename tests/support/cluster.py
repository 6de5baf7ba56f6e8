"""A Dask cluster of the tests' own, as the processes that its users would start."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from distributed import Client

from tests.support.services import free_port

DASK = Path(sys.executable).with_name("dask")


class Dask:
    def __init__(self):
        port, self.processes = free_port(), []
        self.address = f"tcp://127.0.0.1:{port}"
        self.start(
            "scheduler", "--port", port, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        )
        self.client = Client(self.address, timeout=120, set_as_default=False)

    def start(self, *arguments, **env):
        command = [DASK, *map(str, arguments), "--host", "127.0.0.1"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.processes.append(subprocess.Popen(command, cwd="/", env=os.environ | env, **quiet))
        return self.processes[-1]

    @contextmanager
    def worker(self, **env):
        known = len(self.client.nthreads())
        flags = [
            "--nthreads",
            2,
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        with self.start("worker", self.address, *flags, **env) as process:
            try:
                self.client.wait_for_workers(known + 1, timeout=120)
                yield process
            finally:
                process.send_signal(signal.SIGKILL)

    def close(self):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()
