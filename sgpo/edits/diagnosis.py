"""The gradient: what went wrong with the parent, in words."""

from collections.abc import Sequence

from sgpo.common.logs import get_logger
from sgpo.common.text import trim
from sgpo.edits.evidence import Case, ask_with_cases
from sgpo.edits.invalid import Invalid
from sgpo.edits.replies import usable_text
from sgpo.harness.layout import Harness
from sgpo.models.failures import Rejected
from sgpo.models.meter import Meter
from sgpo.models.usage import UsageScope
from sgpo.store.records import Candidate, Objection

log = get_logger(__name__)
REMEMBERED_PATCHES = 6
CODE_FILES, CODE_CHARACTERS = 8, 12_000


def diagnose(
    meter: Meter,
    parent: Harness,
    cases: Sequence[Case],
    rejected: Sequence[tuple[Candidate, bytes]],
    objections: Sequence[Objection],
    seed: int,
) -> str:
    """Return the diagnosis, or "" if there is none. Proposers then work from the cases alone."""
    if meter.config.keeps_names:  # it names no model to ask
        return ""
    history = "\n\n".join(_recalled(candidate, diff) for candidate, diff in rejected)
    shown = list(parent.code.items())[:CODE_FILES]
    try:
        reply, ending = ask_with_cases(
            meter,
            "diagnose",
            parent,
            cases,
            seed,
            UsageScope("diagnosis"),
            history=history,
            code={path: trim(text, CODE_CHARACTERS // len(shown)) for path, text in shown},
            objections=objections,
        )
        # Half a diagnosis is still one, unlike half a patch.
        return trim(usable_text(reply, ending), 2_000)
    except (Invalid, Rejected) as problem:
        log.info(f"No gradient this round ({problem})")
        return ""


def _recalled(candidate: Candidate, diff: bytes) -> str:
    lines = diff.decode(errors="replace").splitlines()
    patch = [
        line for line in lines if line.startswith(("+", "-")) and line[:4] not in ("+++ ", "--- ")
    ]
    outcome = f"{candidate.request}: {candidate.outcome}, {trim(candidate.reason, 200)}"
    return f"{outcome}\n{trim(chr(10).join(patch), 400)}"
