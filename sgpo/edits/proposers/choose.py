"""The configured proposers as one: each request goes to the kind in charge of its operation."""

from sgpo.config import ProposerKind
from sgpo.edits.proposers import Brief, Draft, Proposer
from sgpo.edits.proposers.agent import AgentProposer
from sgpo.edits.proposers.command import CommandProposer
from sgpo.edits.proposers.examples import ExamplesProposer
from sgpo.edits.proposers.model import ModelProposer
from sgpo.edits.proposers.tune import TuneProposer
from sgpo.project import Project
from sgpo.replay.bench import Bench


class Proposers:
    def __init__(self, project: Project, bench: Bench) -> None:
        self._settings = project.config.proposer
        self._by_kind = {kind: _proposer(kind, project, bench) for kind in self._settings.kinds}

    def propose(self, brief: Brief) -> Draft:
        return self._by_kind[self._settings.kind_for(brief.request.operation)].propose(brief)


def _proposer(kind: ProposerKind, project: Project, bench: Bench) -> Proposer:
    match kind:
        case "command":
            return CommandProposer(project, bench)
        case "examples":
            return ExamplesProposer(project.config.checks)
        case "agent":
            return AgentProposer(project, bench)
        case "tune":
            return TuneProposer(project, bench)
    assert bench.roster.proposer
    return ModelProposer(project.config, bench.roster.proposer)
