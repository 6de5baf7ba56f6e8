"""The diagnosis: what went wrong with the parent, in words and, if asked for, as ranked causes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sgpo.common.json_values import json_values
from sgpo.common.logs import get_logger
from sgpo.common.text import as_text, redact, trim
from sgpo.config import Config
from sgpo.edits.evidence import Background, Case
from sgpo.edits.evidence.asking import ask_with_evidence
from sgpo.edits.invalid import Invalid
from sgpo.edits.operations import instruction_for
from sgpo.edits.replies import usable_text
from sgpo.harness.layout import Harness
from sgpo.models.failures import Rejected
from sgpo.models.meter import Meter
from sgpo.models.usage import UsageScope
from sgpo.store.records import Objection, Request, Target

log = get_logger(__name__)
CODE_FILES, CODE_CHARACTERS = 8, 12_000
MOST_CAUSES, CAUSE_CHARACTERS, GRADIENT_CHARACTERS = 4, 500, 2_000
_ANY_TWO = [Target(name=name, path="") for name in ("one target", "the other")]


class Cause(NamedTuple):
    """One reason why the parent fails, as a model gave it. Its names may be of nothing."""

    text: str
    cases: list[int]
    agents: list[str]
    operations: list[str]


class Diagnosis(NamedTuple):
    """The gradient, which is empty if there is none, and the causes, the costliest first."""

    gradient: str = ""
    causes: Sequence[Cause] = ()


class Permitted(NamedTuple):
    """What a round's edits may do, for a diagnosis that is to aim them."""

    targets: Sequence[str] = ()
    operations: Sequence[str] = ()


def diagnose(
    config: Config,
    meter: Meter,
    parent: Harness,
    cases: Sequence[Case],
    background: Background,
    objections: Sequence[Objection],
    permitted: Permitted,
    seed: int,
) -> Diagnosis:
    """Ask what went wrong. Without an answer, proposers work from the evidence alone."""
    if meter.config.keeps_names:  # it names no model to ask
        return Diagnosis()
    shown = list(parent.code.items())[:CODE_FILES]
    generic = (Request(operation=name, targets=_ANY_TWO) for name in permitted.operations)
    try:
        reply, ending = ask_with_evidence(
            config,
            meter,
            "diagnose",
            parent,
            cases,
            background,
            seed,
            UsageScope("diagnosis"),
            code={path: trim(text, CODE_CHARACTERS // len(shown)) for path, text in shown},
            objections=objections,
            targets=permitted.targets,
            operations={request.operation: instruction_for(request) for request in generic},
            cost_goal=background.cost_goal,
            most=MOST_CAUSES,
        )
        # Half a diagnosis is still one, unlike half a patch.
        return read_diagnosis(usable_text(redact(reply), ending), bool(permitted.operations))
    except (Invalid, Rejected) as problem:
        log.info(f"No gradient this round ({problem})")
        return Diagnosis()


def read_diagnosis(text: str, has_causes: bool) -> Diagnosis:
    """Return the causes in a reply. One that has none in JSON is a gradient as it stands."""
    found: list[Any] = []
    for value in json_values(text) if has_causes else ():
        listed = value.get("causes", [value]) if isinstance(value, dict) else value
        own = [item for item in _listed(listed) if isinstance(item, dict) and item.get("cause")]
        # A whole list replaces a draft of it. Single causes are what is left of a reply cut short.
        found = [*found, *own] if listed == [value] else own or found
    causes = [_cause(item) for item in found[:MOST_CAUSES]]
    gradient = "\n".join(f"{number}. {cause.text}" for number, cause in enumerate(causes, 1))
    return Diagnosis(trim(gradient or text, GRADIENT_CHARACTERS), causes)


def _cause(item: dict[str, Any]) -> Cause:
    def names(key: str) -> list[str]:
        return [as_text(name).strip() for name in _listed(item.get(key, item.get(key[:-1])))]

    text = trim(" ".join(as_text(item["cause"]).split()), CAUSE_CHARACTERS)
    cases = [int(name) for name in names("cases") if name.isdecimal() and len(name) < 6]
    return Cause(text, cases, names("agents"), names("operations"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
