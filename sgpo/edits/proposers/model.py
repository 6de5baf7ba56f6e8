"""A model writes the edit, as search-and-replace blocks or whole texts. Never as a diff."""

from dataclasses import dataclass, replace

from sgpo.common.text import redact, trim
from sgpo.config import Config
from sgpo.edits.consolidation import apply_decisions, recallable_entries
from sgpo.edits.evidence import notes_in
from sgpo.edits.evidence.asking import ask_with_evidence
from sgpo.edits.invalid import Invalid
from sgpo.edits.operations import instruction_for
from sgpo.edits.proposers import Proposal, ProposalInput
from sgpo.edits.replies import apply_blocks, title_in, usable_text
from sgpo.harness.bank import MOST_ENTRIES
from sgpo.harness.tree import Tree, with_text
from sgpo.models.failures import Rejected
from sgpo.models.meter import Meter
from sgpo.models.usage import UsageScope

MOST_DECISIONS = 20


@dataclass(frozen=True)
class ModelProposer:
    config: Config
    meter: Meter

    def propose(self, brief: ProposalInput) -> Proposal:
        usage, consolidates = UsageScope("proposal"), brief.request.scope == "memory"
        if brief.repair:
            brief = replace(
                brief, repair=brief.repair._replace(reply=trim(brief.repair.reply, 2_000))
            )
        try:
            reply, ending = (self._consult if consolidates else self._ask)(brief, usage)
        except Rejected as error:
            return Proposal(Invalid("proposer failed", f"the provider refused the prompt: {error}"))
        reply = redact(reply)
        if ending == "length":
            return Proposal(Invalid("cut off", self.meter.why_cut), reply, int(usage.cost.tokens))
        try:
            text = usable_text(reply, ending)
            tree = (_with_decisions if consolidates else _with_blocks)(brief, text)
        except Invalid as invalid:
            return Proposal(invalid, reply, int(usage.cost.tokens))
        return Proposal(tree, reply, int(usage.cost.tokens), title_in(text))

    def _ask(self, brief: ProposalInput, usage: UsageScope) -> tuple[str, str]:
        request, parent = brief.request, brief.parent
        files = {**parent.code, parent.config.bank_path or "": parent.bank}
        free_structure = not request.operation and brief.level == 3
        by_hand = request.scope == "structure" and not self.config.search.includes("structured")
        return ask_with_evidence(
            self.config,
            self.meter,
            "propose",
            brief.parent,
            brief.cases,
            brief.background,
            brief.seed,
            usage,
            request=request,
            targets=[target.name for target in brief.targets],
            instruction=instruction_for(request),
            gradient=brief.gradient,
            objections=brief.objections,
            limits=self.config.checks.of_a_patch(request.scope == "code"),
            code={path: text for path, text in files.items() if path in request.names},
            new_path=free_structure and brief.parent.path_for("NAME"),
            titled=self.config.search.includes("aimed"),
            writes_files=free_structure or by_hand,
            repair=brief.repair,
        )

    def _consult(self, brief: ProposalInput, usage: UsageScope) -> tuple[str, str]:
        return ask_with_evidence(
            self.config,
            self.meter,
            "consolidate",
            brief.parent,
            brief.cases,
            brief.background,
            brief.seed,
            usage,
            entries=recallable_entries(brief.parent.bank),
            notes=notes_in(brief.cases),
            objections=brief.objections,
            most=MOST_ENTRIES,
            decisions=MOST_DECISIONS,
            repair=brief.repair,
        )


def _with_blocks(brief: ProposalInput, reply: str) -> Tree:
    return apply_blocks(brief.parent, reply, {t.name: t.path for t in brief.targets})


def _with_decisions(brief: ProposalInput, reply: str) -> Tree:
    parent, bank = brief.parent, apply_decisions(brief.parent.bank, reply)
    return (
        parent.tree if bank == parent.bank else with_text(parent.tree, brief.targets[0].path, bank)
    )
