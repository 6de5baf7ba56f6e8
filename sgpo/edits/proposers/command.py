"""The user's command edits a working copy of the parent, in a sandbox of its own."""

import json
from functools import partial

from sgpo.edits.invalid import Invalid
from sgpo.edits.proposers import Proposal, ProposalInput
from sgpo.edits.proposers.tools import ProposerTools
from sgpo.edits.proposers.working_copy import request_document
from sgpo.models.gateway import Gateway
from sgpo.models.usage import UsageScope
from sgpo.sandbox.job import Job
from sgpo.store.capture import MAX_BYTES


class CommandProposer:
    """A `Proposer` that runs `proposer.command` with the request as JSON on its input."""

    def __init__(self, tools: ProposerTools) -> None:
        self._config, self._tools = tools.config, tools
        self._files = tools.files

    def propose(self, brief: ProposalInput) -> Proposal:
        return self._tools.retry(partial(self._attempt, brief))

    def _attempt(self, brief: ProposalInput) -> Proposal:
        config, tools, parent = self._config, self._tools, brief.parent.tree
        job = Job(
            command=config.proposer.command or "",
            stdin=json.dumps(request_document(brief)).encode(),
            timeout_seconds=config.job_seconds,
            output_bytes=config.sandbox.output_bytes,
            files={**parent, **self._files},
            env={"SGPO_SEED": str(brief.seed), "PYTHONDONTWRITEBYTECODE": "1"},
            collect_bytes=2 * MAX_BYTES,
            alone=True,
        )
        usage = UsageScope("proposal")
        gateway = Gateway(lambda _: tools.client, usage, config.budget.rollout_calls)
        result = gateway.run(tools.sandbox, job, tools.budget)
        tokens = int(usage.cost.tokens)
        if failure := gateway.failure(result, job):
            return Proposal(Invalid("proposer failed", f"`{job.command}` {failure}"), tokens=tokens)
        edited = {path: file for path, file in result.files.items() if path not in self._files}
        restored = {path: parent[path] for path in self._files if path in parent}
        return Proposal(edited | restored, tokens=tokens)
