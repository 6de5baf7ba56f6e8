"""Sends each request to the kind of proposer that is configured for its operation."""

from sgpo.config import ProposerKind
from sgpo.edits.proposers import Proposal, ProposalInput, Proposer
from sgpo.edits.proposers.agent import AgentProposer
from sgpo.edits.proposers.command import CommandProposer
from sgpo.edits.proposers.examples import ExamplesProposer
from sgpo.edits.proposers.model import ModelProposer
from sgpo.edits.proposers.tools import ProposerTools
from sgpo.edits.proposers.tune import TuneProposer


class ConfiguredProposer:
    """The proposers in `[proposer]`, acting as one."""

    def __init__(self, tools: ProposerTools) -> None:
        self._settings = tools.config.proposer
        self._by_kind = {kind: _build(kind, tools) for kind in self._settings.kinds}

    def propose(self, brief: ProposalInput) -> Proposal:
        return self._by_kind[self._settings.kind_for(brief.request.operation)].propose(brief)


def _build(kind: ProposerKind, tools: ProposerTools) -> Proposer:
    match kind:
        case "command":
            return CommandProposer(tools)
        case "examples":
            return ExamplesProposer(tools.config.checks)
        case "agent":
            return AgentProposer(tools)
        case "tune":
            return TuneProposer(tools)
    assert tools.client
    return ModelProposer(tools.config, tools.client)
