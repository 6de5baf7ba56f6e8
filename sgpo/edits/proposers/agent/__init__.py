"""A coding agent edits, tests and fixes a working copy of the parent, in a sandbox of its own."""

import json
import os
import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sgpo.common.logs import get_logger
from sgpo.common.templates import render
from sgpo.edits.evidence.asking import render_evidence
from sgpo.edits.evidence.files import evidence_files
from sgpo.edits.invalid import Invalid
from sgpo.edits.operations import instruction_for
from sgpo.edits.proposers import Proposal, ProposalInput
from sgpo.edits.proposers.agent.try_server import TryServer
from sgpo.edits.proposers.tools import ProposerTools
from sgpo.edits.proposers.trial_budget import TrialBudget
from sgpo.edits.proposers.working_copy import request_document
from sgpo.harness.tree import EXECUTABLE, File, Tree
from sgpo.models.gateway import Gateway
from sgpo.models.translation.library import load_litellm
from sgpo.models.usage import UsageScope
from sgpo.sandbox.job import Channel, Job, Result, Stream
from sgpo.store.capture import MAX_BYTES

log = get_logger(__name__)
CASE_CHARACTERS = 6_000  # in its first message, which it pays for at every step
READ_ONLY = 0o100444


class AgentProposer:
    """A `Proposer` that runs mini-swe-agent, or the user's own coding agent, on each request."""

    def __init__(self, tools: ProposerTools) -> None:
        self._tools, self._settings = tools, tools.config.proposer
        self._files = tools.files
        self._guest_tools = [*tools.sandbox.traits.python, "-m", "sgpo.sandbox.guest_tools"]

    def propose(self, brief: ProposalInput) -> Proposal:
        return self._tools.retry(partial(self._attempt, brief))

    def _attempt(self, brief: ProposalInput) -> Proposal:
        tools, config, usage = self._tools, self._tools.config, UsageScope("proposal")
        calls, most_tokens = config.budget.rollout_calls, self._settings.tokens
        gateway = Gateway(lambda _: tools.client, usage, calls, hard_tokens=most_tokens)
        trials, endings = TrialBudget(tools, brief), list[str]()
        with TryServer(brief, trials, config) as try_server:
            job = self._job(brief, try_server)
            if not self._settings.agent_command:
                steer = self._mini_swe_agent(gateway, job.stdin.decode(), brief.seed, endings)
                shell = Channel(steer, {"SGPO_SHELL": "{address}"})
                job = replace(job, channels={**job.channels, "shell": shell})
            result = gateway.run(tools.sandbox, job, tools.budget)
        failure = gateway.failure(result, job) or next(iter(endings), None)
        return Proposal(self._outcome(brief, result, failure), tokens=int(usage.cost.tokens))

    def _job(self, brief: ProposalInput, try_server: TryServer) -> Job:
        config, settings = self._tools.config, self._settings
        mounts = self._tools.mount_links
        paths = list(dict.fromkeys(target.path for target in brief.targets))
        task = render(
            "sgpo.edits",
            "agent",
            brief=brief,
            objections=brief.objections,
            instruction=instruction_for(brief.request),
            evidence=render_evidence(brief.parent, brief.cases, brief.background, CASE_CHARACTERS),
            limits=config.checks.of_a_patch(brief.request.scope == "code"),
            harness=config.harness,
            settings=settings,
        )
        script = f"#!/bin/sh\nexec {shlex.join([*self._guest_tools, 'try', *paths])}\n"
        sgpo_files = {
            **evidence_files(brief.cases, brief.background),
            ".sgpo/request.json": File(json.dumps(request_document(brief)).encode()),
            ".sgpo/try": File(script.encode(), EXECUTABLE),
        }
        if settings.history:
            sgpo_files[".sgpo/history.db"] = File(self._tools.read_history(), READ_ONLY)
        return Job(
            command=settings.agent_command or [*self._guest_tools, "shell"],
            stdin=task.encode(errors="replace"),
            timeout_seconds=settings.timeout_seconds,
            output_bytes=config.sandbox.output_bytes,
            files={**brief.parent.tree, **mounts, **self._files, **sgpo_files},
            env={"SGPO_SEED": str(brief.seed), "PYTHONDONTWRITEBYTECODE": "1"},
            channels={"try": Channel(try_server.serve, {"SGPO_TRY": "{address}"})},
            collect_bytes=4 * MAX_BYTES,
            alone=True,
        )

    def _mini_swe_agent(
        self, gateway: Gateway, task: str, seed: int, endings: list[str]
    ) -> Callable[[Stream], None]:
        # Otherwise it prints a banner, and loads keys from the user's own settings for it.
        os.environ["MSWEA_SILENT_STARTUP"] = "1"
        os.environ["MSWEA_GLOBAL_CONFIG_DIR"] = str(self._tools.config.state_folder)
        load_litellm()  # before mini-swe-agent imports it with its downloads switched on
        from sgpo.edits.proposers.agent.mini import Steering  # noqa: PLC0415 - optional

        seconds = self._tools.config.job_seconds * (1 + self._settings.tasks)
        return Steering(gateway, task, seed, seconds, endings).serve

    def _outcome(self, brief: ProposalInput, result: Result, failure: str | None) -> Tree | Invalid:
        """Return the agent's edits without its scratch files, even if a cap cut it short."""
        parent, wanted = brief.parent, {target.path for target in brief.targets}
        if result.limit == "output" and not result.files:
            return Invalid("proposer failed", f"the coding agent {failure}")
        may_add = not brief.request.operation and brief.level == 3
        edited = {
            path: file
            for path, file in result.files.items()
            if path in parent.tree or path in wanted or (may_add and parent.may_add(path))
        }
        edited |= {path: parent.tree[path] for path in self._files if path in parent.tree}
        if failure and edited == parent.tree:
            return Invalid("proposer failed", f"the coding agent changed nothing, and {failure}")
        if failure:
            log.info(f"  {brief.request}: the coding agent {failure}; its work so far is kept")
        return edited
