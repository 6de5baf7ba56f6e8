"""The user's command edits a working copy of the parent, in a sandbox of its own."""

import json
from functools import partial

from sgpo.edits.invalid import Invalid
from sgpo.edits.proposers import Brief, Draft
from sgpo.edits.vocabulary import VOCABULARY
from sgpo.errors import InputError
from sgpo.harness.tree import File, Tree
from sgpo.models.gateway import Gateway
from sgpo.models.meter import Tab
from sgpo.project import Project
from sgpo.replay.bench import Bench
from sgpo.replay.runner import undisturbed
from sgpo.sandbox.job import Job
from sgpo.store.capture import MAX_BYTES, is_private, read_file


class CommandProposer:
    operations = VOCABULARY
    repairs = False

    def __init__(self, project: Project, bench: Bench) -> None:
        self._config, self._bench = project.config, bench
        self._helpers = _helpers(project)

    def propose(self, brief: Brief) -> Draft:
        return undisturbed(self._bench.budget, partial(self._once, brief))

    def _once(self, brief: Brief) -> Draft:
        config, bench, parent = self._config, self._bench, brief.parent.tree
        job = Job(
            command=config.proposer.command or "",
            stdin=json.dumps(_request(brief)).encode(),
            timeout_seconds=config.sandbox.timeout_seconds,
            output_bytes=config.sandbox.output_bytes,
            files={**parent, **self._helpers},
            env={"SGPO_SEED": str(brief.seed), "PYTHONDONTWRITEBYTECODE": "1"},
            collect_bytes=2 * MAX_BYTES,
            alone=True,
        )
        tab = Tab("proposal")
        gateway = Gateway(lambda _: bench.roster.proposer, tab, config.budget.rollout_calls)
        result = gateway.run(bench.pool, job, bench.budget)
        tokens = int(tab.cost.tokens)
        if failure := gateway.failure(result, job):
            return Draft(Invalid("proposer failed", f"`{job.command}` {failure}"), tokens=tokens)
        edited = {path: file for path, file in result.files.items() if path not in self._helpers}
        restored = {path: parent[path] for path in self._helpers if path in parent}
        return Draft(edited | restored, tokens=tokens)


def _request(brief: Brief) -> dict[str, object]:
    return {
        "scope": brief.request.scope,
        "operation": brief.request.operation,
        "level": brief.level,
        "targets": [target.model_dump() for target in brief.targets],
        "after": brief.request.after,
        "gradient": brief.gradient,
        "failures": [
            {"input": c.input, "target": c.target, "output": c.output, "feedback": c.feedback}
            for c in brief.cases
            if c.failed
        ],
        "objections": [o.model_dump(include={"edit", "added", "reason"}) for o in brief.objections],
        "seed": brief.seed,
    }


def _helpers(project: Project) -> Tree:
    """Each keeps its path from sgpo.toml, so the command reads the same in both places."""
    config, tree = project.config, dict[str, File]()
    for name in config.proposer.files:
        source = config.resolve(name)
        if not source.exists():
            raise InputError(f"{source} does not exist. Correct proposer.files.")
        if is_private(source.name) or not project.private.isdisjoint([source, *source.parents]):
            raise InputError(f"A proposer may not see {name}. Take it out of proposer.files.")
        place = source.relative_to(
            config.folder if source.is_relative_to(config.folder) else source.parent
        )
        files = project.capture(source) if source.is_dir() else {"": read_file(source)}
        tree |= {(place / path).as_posix(): file for path, file in files.items()}
    return tree
