"""A gateway that is held open by a real job, so that clients outside the sandbox can call it."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from sgpo.config import load_config
from sgpo.evaluation.resources import RunResources, open_resources
from sgpo.models.gateway import Gateway
from sgpo.models.usage import UsageScope
from sgpo.project import Project
from sgpo.sandbox.job import Job, Result
from sgpo.store.ledger import Ledger
from sgpo.store.records import Spending

ACCOUNT = "held"


@dataclass(frozen=True)
class HeldGateway:
    url: str
    key: str
    gateway: Gateway
    resources: RunResources
    ledger: Ledger
    job: Future[Result]
    release: Path

    def spent(self) -> Spending:
        return self.ledger.spending()

    def finish(self) -> BaseException | None:
        """End the job, and return what the gateway raised for it, if anything."""
        self.release.touch()
        return self.job.exception()


@contextmanager
def held_gateway(models: dict[str, Any], **sections: dict[str, Any]) -> Iterator[HeldGateway]:
    """Open a project with these `[models]` and other sections, and start the job."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        project = stack.enter_context(
            Project(load_config(_write_project(folder, models, sections)))
        )
        resources = stack.enter_context(open_resources(project, ACCOUNT))
        gateway = Gateway(resources.clients.route, UsageScope("test"), max_calls=1_000_000)
        address, release = folder / "address", folder / "release"
        script = (
            f"echo $ANTHROPIC_BASE_URL $OPENAI_API_KEY >{address}.new; mv {address}.new {address}; "
            f"until [ -e {release} ]; do sleep 0.05; done"
        )
        job = stack.enter_context(ThreadPoolExecutor(1)).submit(
            gateway.run, resources.pool, Job(script, b"", 3_600, 1_000), resources.budget
        )
        stack.callback(release.touch)
        while not address.exists():
            if job.done():
                raise RuntimeError(job.result().stderr)
            time.sleep(0.01)
        url, key = address.read_text().split()
        ledger = Ledger(project.database, ACCOUNT)
        yield HeldGateway(url, key, gateway, resources, ledger, job, release)


def _write_project(folder: Path, models: dict[str, Any], sections: dict[str, Any]) -> Path:
    (folder / "harness").mkdir()
    (folder / "harness/main.md").write_text("Answer.\n")
    (folder / "tasks.csv").write_text("input,target\n" + "".join(f"{n},yes\n" for n in range(32)))
    settings = {
        "version": 1,
        "harness": {"path": "harness", "command": "true", "agents": ["main.md"]},
        "tasks": {"path": "tasks.csv"},
        "models": models,
        **sections,
        "sandbox": {"kind": "local", **sections.get("sandbox", {})},
    }
    (folder / "sgpo.toml").write_text(tomlkit.dumps(settings))
    return folder / "sgpo.toml"
