"""What `sgpo check` learns of the models: whether each role works, and what sgpo alters."""

from collections.abc import Sequence
from random import Random

from sgpo.config import Config
from sgpo.edits.evidence import Case
from sgpo.edits.invalid import Invalid
from sgpo.edits.operations import operations_of
from sgpo.edits.proposers import ProposalInput
from sgpo.edits.proposers.choose import ConfiguredProposer
from sgpo.edits.proposers.tools import ProposerTools
from sgpo.edits.request import draw_request
from sgpo.errors import InputError
from sgpo.harness.layout import Harness
from sgpo.models.clients import ModelClients
from sgpo.models.failures import Rejected
from sgpo.models.meter import UNNAMED, Meter
from sgpo.models.translation.losses import lost_fields
from sgpo.models.usage import UsageScope
from sgpo.setup.findings import ModelUse
from sgpo.store.records import Event

# A model that fails so on one request would fail so on all.
_LASTING_FAULTS = ("cut off", "only reasoning", "empty reply", "proposer failed")


def try_proposers(tools: ProposerTools, harness: Harness, cases: Sequence[Case]) -> list[str]:
    """Have the command and the model each propose one edit, and return warnings.

    A coding agent could spend much, so its model is only asked a short question.

    Raises:
        InputError: A proposer cannot work.
    """
    settings, warnings = tools.config.proposer, []
    for kind in ("command", "model"):
        if not (own := [o for o in operations_of(settings) if settings.kind_for(o) == kind]):
            continue
        operations = ["add_rule"] if "add_rule" in own and harness.agents else own
        request = draw_request(harness, 1, operations, Random(0))
        brief = ProposalInput(harness, 1, request, request.targets, "", cases, seed=0)
        outcome = ConfiguredProposer(tools).propose(brief).outcome
        if not isinstance(outcome, Invalid):
            continue
        if kind == "model" and outcome.fault in _LASTING_FAULTS:
            raise InputError(f"The proposer's model wrote no edit. {outcome}")
        if kind == "model":
            warnings.append(f"The proposer's model wrote an invalid edit on its one try. {outcome}")
        elif any(case.failed for case in cases):  # with no failure, a sound command may give up too
            raise InputError(f"Correct proposer.command: {outcome}")
    diagnoses = "command" in settings.kinds and tools.config.models.proposer
    if tools.client and "model" not in settings.kinds and ("agent" in settings.kinds or diagnoses):
        try_model(tools.client)
    return warnings


def try_model(meter: Meter) -> None:
    """Ask a short question, and raise `InputError` unless a whole answer comes."""
    if meter.config.keeps_names:
        return
    try:
        _, ending = meter.ask("Say OK.", 0, UsageScope("check"))
    except Rejected as error:
        raise InputError(f"{meter.provider()} refused a plain question: {error}") from None
    if ending == "length":
        raise InputError(f"{meter.provider()} gave no whole answer: {meter.why_cut}.")


def model_uses(clients: ModelClients, trace: Sequence[Event]) -> list[ModelUse]:
    """Return each model name that the harness asked for, with what became of its calls."""
    uses = []
    for name in dict.fromkeys(str(e["model"]) for e in trace if {"call", "model"} <= e.keys()):
        if not (meter := clients.route(name)):
            continue
        provider = meter.provider(name)
        translated = [request for request in provider.translated if request.model == name]
        lost = [field for request in translated for field in lost_fields(request, provider)]
        uses.append(
            ModelUse(
                requested=name,
                section=meter.section,
                model=provider.name,
                replaced=name not in (UNNAMED, provider.name, provider.model),
                translated=bool(translated),
                lost=list(dict.fromkeys(lost)),
                reports_usage=not provider.omits_usage,
            )
        )
    return uses


def model_warnings(config: Config, uses: Sequence[ModelUse]) -> list[str]:
    """Return a warning for each way in which the calls differ from the harness's own."""
    warnings = []
    for use in uses:
        if use.replaced and use.section == "models.agent":
            warnings.append(
                f"The harness asks for {use.requested}, which the routes leave out, so it gets "
                f'{use.model}. To keep it, add [models.routes."{use.requested}"].'
            )
        if use.lost and config.harness.entry:
            warnings.append(
                f"Calls for {use.requested} are translated for {use.model}, which loses "
                f"{', '.join(use.lost)}. To measure the harness as it ships, give {use.section} "
                "a provider that speaks its protocol."
            )
        if not (use.reports_usage or config.models.configured()[use.section].max_tokens):
            warnings.append(
                f"{use.model} does not report its usage, so each call is charged at its worst "
                f"case. Set {use.section}.max_tokens, to keep that low."
            )
    return warnings
