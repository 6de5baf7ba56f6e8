"""One rollout: one snapshot on one task with one seed, in the sandbox."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from sgpo.common.seeds import digest
from sgpo.common.text import redact
from sgpo.config import Config
from sgpo.evaluation.environment import Environment
from sgpo.evaluation.trace import Tracer
from sgpo.evaluation.transcript import transcript_of
from sgpo.evaluation.workspaces import Workspaces
from sgpo.harness.layout import Harness
from sgpo.harness.tree import Tree
from sgpo.models.budget import Budget
from sgpo.models.clients import ModelClients, model_identity
from sgpo.models.failures import TransientFailure
from sgpo.models.gateway import Gateway
from sgpo.models.gateway.variables import harness_variables
from sgpo.models.usage import UsageScope
from sgpo.sandbox.job import Job, JobRunner, Result
from sgpo.sandbox.resources import SandboxResources
from sgpo.store.capture import MAX_BYTES
from sgpo.store.records import Rollout
from sgpo.tasks.task import OPTIMISATION, Task

T = TypeVar("T")


@dataclass(frozen=True)
class LoadedSnapshot:
    """A snapshot, ready to run."""

    tree_id: str
    harness: Harness
    files: Tree  # its tree, and links to what is mounted
    tracer: Tracer


class Runner:
    """Makes rollouts, and names each by a key that covers all that it depends on."""

    def __init__(
        self,
        config: Config,
        pool: JobRunner,
        clients: ModelClients,
        budget: Budget,
        workspaces: Workspaces,
    ) -> None:
        self._config, self._pool, self._clients, self._budget = config, pool, clients, budget
        self.workspaces = workspaces
        self.sandbox_resources = SandboxResources(config, pool.traits)
        self.token_limit = config.budget.rollout_tokens
        self._settings = {
            "SGPO_MEMORY": config.harness.memory,
            "SGPO_BANK": config.harness.bank_path or "",
            "SGPO_STEPS": str(config.harness.steps),
        }
        self._variables = harness_variables(config.models)
        models = {"": config.models.agent, **config.models.routes}
        self.identity = digest(
            config.harness.model_dump(
                include={"command", "agents", "routing", "memory", "bank", "steps"}
            ),
            {name: model_identity(config, model) for name, model in models.items()},
            pool.traits.identity,
            config.sandbox.model_dump(exclude={"kind", "image", "concurrency"}),
            self.sandbox_resources.identity,
            config.budget.model_dump(include={"rollout_tokens", "rollout_calls"}),
        )
        if command := config.environment.command:
            self.identity = digest(self.identity, command, config.script_digest(command))

    def key(self, snapshot: LoadedSnapshot, task: Task, seed: int) -> str:
        """Return the key under which this rollout is stored."""
        seen = task.key if self._config.environment.command else task.input
        return digest(
            self.identity, snapshot.tree_id, seen, self.workspaces.id(task.workspace), seed
        )

    def usage(self, purpose: str, task: Task, seed: int) -> UsageScope:
        """Return a scope in which snapshots with this task and seed share identical calls."""
        return UsageScope(purpose, digest(task.input, self.workspaces.id(task.workspace), seed))

    def roll_out(self, snapshot: LoadedSnapshot, task: Task, seed: int, purpose: str) -> Rollout:
        """Run the harness, and return the rollout. A crash is a rollout too, with an `error`.

        Raises:
            CapReached: The budget ran out before it finished.
            Outage: The model or the sandbox stayed down.
        """
        attempt = partial(self._attempt, snapshot, task, seed, purpose)
        with self._clients.rollout_slot(), self._budget.rollout():
            rollout, hung_up = retry_transient(self._budget, attempt)
            # The provider may have stalled, or the harness may always cancel a call. Try again.
            return retry_transient(self._budget, attempt)[0] if hung_up else rollout

    def _attempt(
        self, snapshot: LoadedSnapshot, task: Task, seed: int, purpose: str
    ) -> tuple[Rollout, bool]:
        """Return the rollout, and whether the harness hung up on a slow model call."""
        refusals: list[str] = []
        job = Job(
            command=self._command(snapshot.harness),
            fork=not self._config.harness.command,
            stdin=task.input_text.encode(errors="replace"),
            timeout_seconds=self._config.job_seconds,
            output_bytes=self._config.sandbox.output_bytes,
            files=snapshot.files,
            workspace=self.workspaces.checkout(task.workspace) if task.workspace else None,
            collect_bytes=2 * MAX_BYTES if task.workspace else 0,
            env={**self.sandbox_resources.env, **self._settings, "SGPO_SEED": str(seed)},
            channels=self.sandbox_resources.channels(refusals),
        )
        gateway = Gateway(
            self._clients.route,
            self.usage(purpose, task, seed),
            max_calls=self._config.budget.rollout_calls,
            max_tokens=self.token_limit,
            built_in=not self._config.harness.command,
        )
        began = time.monotonic()
        result, failure = self._run_job(gateway, job, task, seed)
        output, changes = result.stdout, None
        if task.workspace and not failure:
            changes, patch = self.workspaces.record(task.workspace, result.files)
            output = output if self._config.environment.command else patch
        rollout = Rollout(
            key=self.key(snapshot, task, seed),
            account=self._budget.account,
            purpose=purpose,
            tree=snapshot.tree_id,
            task=task.id,
            seed=seed,
            made_at=datetime.now(UTC),
            output=redact(output.decode(errors="replace")).replace("\0", "").strip(),
            changes=changes,
            error=failure and f"The harness {failure}",
            trace=snapshot.tracer.trace(gateway.calls, gateway.refusals + refusals, result.trace),
            cost=gateway.usage.cost.replace(seconds=time.monotonic() - began),
            transcript=transcript_of(task, gateway.calls) if purpose == OPTIMISATION else None,
        )
        return rollout, gateway.abandoned and not result.limit

    def _run_job(
        self, gateway: Gateway, job: Job, task: Task, seed: int
    ) -> tuple[Result, str | None]:
        """Return the result and why it failed, if so. An environment's result replaces stdout."""
        if not self._config.environment.command:
            result = gateway.run(self._pool, job, self._budget, self._variables)
            return result, gateway.failure(result, job)
        with Environment(self._config, task, seed) as environment:
            job = replace(job, channels={**job.channels, "environment": environment.channel})
            result = gateway.run(self._pool, job, self._budget, self._variables)
            output, problem = environment.outcome()
        failures = filter(None, [gateway.failure(result, job), problem])
        return replace(result, stdout=output), "\nIt ".join(failures) or None

    def _command(self, harness: Harness) -> str | list[str]:
        paths = [harness.routing_path or "", *(agent.path for agent in harness.agents.values())]
        runtime = [*self._pool.traits.python, "-m", "sgpo.harness.runtime", *paths]
        return self._config.harness.command or runtime


def retry_transient(budget: Budget, job: Callable[[], T]) -> T:
    """Run a job again, with backoff, while outages spoil it. The third one pauses the run."""
    retrying = Retrying(
        retry=retry_if_exception_type(TransientFailure),
        wait=wait_exponential(),
        stop=stop_after_attempt(3),
        sleep=budget.sleep,
        reraise=True,
    )
    return retrying(job)
