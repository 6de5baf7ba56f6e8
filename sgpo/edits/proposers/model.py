"""A model writes the edit, as search-and-replace blocks or whole texts. Never as a diff."""

from dataclasses import dataclass

from sgpo.config import Config
from sgpo.edits.evidence import ask_with_cases
from sgpo.edits.invalid import Invalid
from sgpo.edits.proposers import Brief, Draft
from sgpo.edits.replies import apply_blocks, usable_text
from sgpo.models.meter import Meter, Tab
from sgpo.models.provider import Rejected
from sgpo.text import redact, trim
from sgpo.vocabulary import instruction_for


@dataclass(frozen=True)
class ModelProposer:
    config: Config
    meter: Meter

    def propose(self, brief: Brief) -> Draft:
        tab = Tab("proposal")
        try:
            reply, ending = self._ask(brief, tab)
        except Rejected as error:
            return Draft(Invalid("proposer failed", f"the provider refused the prompt: {error}"))
        reply = redact(reply)
        paths = {target.name: target.path for target in brief.targets}
        try:
            tree = apply_blocks(brief.parent, usable_text(reply, ending), paths)
        except Invalid as invalid:
            return Draft(invalid, reply, int(tab.cost.tokens))
        return Draft(tree, reply, int(tab.cost.tokens))

    def _ask(self, brief: Brief, tab: Tab) -> tuple[str, str]:
        request = brief.request
        free_structure = not request.operation and brief.level == 3
        by_hand = request.scope == "structure" and not self.config.search.includes("structured")
        return ask_with_cases(
            self.meter,
            "propose",
            brief.parent,
            brief.cases,
            brief.seed,
            tab,
            request=request,
            targets=[target.name for target in brief.targets],
            instruction=instruction_for(request),
            gradient=brief.gradient,
            objections=brief.objections,
            limits=self.config.checks.of_a_patch(request.scope == "code"),
            code={path: text for path, text in brief.parent.code.items() if path in request.names},
            new_path=free_structure and brief.parent.path_for("NAME"),
            writes_files=free_structure or by_hand,
            repair=brief.repair and brief.repair._replace(reply=trim(brief.repair.reply, 2_000)),
        )
