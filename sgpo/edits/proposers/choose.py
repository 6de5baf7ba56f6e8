"""The configured proposers as one: each request goes to the kind in charge of its operation."""

from sgpo.config import ProposerKind
from sgpo.edits.proposers import Proposal, ProposalInput, Proposer
from sgpo.edits.proposers.agent import AgentProposer
from sgpo.edits.proposers.command import CommandProposer
from sgpo.edits.proposers.examples import ExamplesProposer
from sgpo.edits.proposers.model import ModelProposer
from sgpo.edits.proposers.tune import TuneProposer
from sgpo.evaluation.resources import RunResources
from sgpo.project import Project


class Proposers:
    def __init__(self, project: Project, resources: RunResources) -> None:
        self._settings = project.config.proposer
        self._by_kind = {kind: _proposer(kind, project, resources) for kind in self._settings.kinds}

    def propose(self, brief: ProposalInput) -> Proposal:
        return self._by_kind[self._settings.kind_for(brief.request.operation)].propose(brief)


def _proposer(kind: ProposerKind, project: Project, resources: RunResources) -> Proposer:
    match kind:
        case "command":
            return CommandProposer(project, resources)
        case "examples":
            return ExamplesProposer(project.config.checks)
        case "agent":
            return AgentProposer(project, resources)
        case "tune":
            return TuneProposer(project, resources)
    assert resources.clients.proposer
    return ModelProposer(project.config, resources.clients.proposer)
