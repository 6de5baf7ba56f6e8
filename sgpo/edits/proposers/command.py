"""The user's command edits a working copy of the parent, in a sandbox of its own."""

import json
from functools import partial

from sgpo.edits.invalid import Invalid
from sgpo.edits.proposers import Proposal, ProposalInput
from sgpo.edits.proposers.working_copy import load_proposer_files, request_document
from sgpo.evaluation.resources import RunResources
from sgpo.evaluation.runner import retry_transient
from sgpo.models.gateway import Gateway
from sgpo.models.meter import UsageScope
from sgpo.project import Project
from sgpo.sandbox.job import Job
from sgpo.store.capture import MAX_BYTES


class CommandProposer:
    """A `Proposer` that runs `proposer.command` with the request as JSON on its input."""

    def __init__(self, project: Project, resources: RunResources) -> None:
        self._config, self._resources = project.config, resources
        self._files = load_proposer_files(project)

    def propose(self, brief: ProposalInput) -> Proposal:
        return retry_transient(self._resources.budget, partial(self._attempt, brief))

    def _attempt(self, brief: ProposalInput) -> Proposal:
        config, resources, parent = self._config, self._resources, brief.parent.tree
        job = Job(
            command=config.proposer.command or "",
            stdin=json.dumps(request_document(brief)).encode(),
            timeout_seconds=config.sandbox.timeout_seconds,
            output_bytes=config.sandbox.output_bytes,
            files={**parent, **self._files},
            env={"SGPO_SEED": str(brief.seed), "PYTHONDONTWRITEBYTECODE": "1"},
            collect_bytes=2 * MAX_BYTES,
            alone=True,
        )
        usage = UsageScope("proposal")
        gateway = Gateway(lambda _: resources.clients.proposer, usage, config.budget.rollout_calls)
        result = gateway.run(resources.pool, job, resources.budget)
        tokens = int(usage.cost.tokens)
        if failure := gateway.failure(result, job):
            return Proposal(Invalid("proposer failed", f"`{job.command}` {failure}"), tokens=tokens)
        edited = {path: file for path, file in result.files.items() if path not in self._files}
        restored = {path: parent[path] for path in self._files if path in parent}
        return Proposal(edited | restored, tokens=tokens)
