"""The cheat review by a model. A patch that it gives no verdict on does not pass."""

from collections.abc import Sequence

from sgpo.common.json_values import json_values
from sgpo.common.templates import render
from sgpo.common.text import redact, trim
from sgpo.edits.evidence import Case
from sgpo.edits.evidence.asking import CHARACTERS_A_TOKEN
from sgpo.edits.evidence.rendering import render_cases
from sgpo.edits.invalid import Invalid
from sgpo.models.failures import Rejected
from sgpo.models.meter import Meter
from sgpo.models.usage import UsageScope
from sgpo.store.records import Request

TRIES = 3
CASE_CHARACTERS, LEAST_CHARACTERS = 3_000, 2_000


def review(meter: Meter, request: Request, patch: bytes, cases: Sequence[Case], seed: int) -> None:
    """Raise `Invalid` unless the model passes the patch. A long one is read whole, in parts."""
    text, shown = patch.decode(errors="replace"), render_cases(cases, CASE_CHARACTERS)
    context = meter.prompt_tokens * CHARACTERS_A_TOKEN
    room = max(int(context) - len(shown) - LEAST_CHARACTERS, LEAST_CHARACTERS)
    for start in range(0, len(text), room):
        part = text[start : start + room]
        prompt = render("sgpo.edits", "review", request=request, patch=part, cases=shown)
        if reason := _ask_for_verdict(meter, prompt, seed):
            raise Invalid("cheat", f"the reviewer model says: {trim(redact(reason), 400)}")


def _ask_for_verdict(meter: Meter, prompt: str, seed: int) -> str | None:
    for attempt in range(TRIES):
        try:
            reply, _ = meter.ask(prompt, seed ^ attempt, UsageScope("review"))
        except Rejected as error:
            raise Invalid("unreviewed", f"the reviewer model refused it: {error}") from None
        said = [None, *json_values(reply)][-1]
        if isinstance(said, dict) and isinstance(said.get("cheats"), bool):
            return str(said.get("reason") or "it cheats") if said["cheats"] else None
    raise Invalid("unreviewed", f"the reviewer model gave no verdict: {trim(redact(reply), 120)!r}")
