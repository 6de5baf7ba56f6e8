"""Asking a model about a harness, with as much evidence as its context and the budget allow."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sgpo.common.logs import get_logger
from sgpo.common.templates import render
from sgpo.common.text import trim
from sgpo.config import Config
from sgpo.edits.evidence import Background, Case
from sgpo.edits.evidence.rendering import LEAST_CHARACTERS, render_cases
from sgpo.harness.layout import Harness
from sgpo.harness.markdown import names_in
from sgpo.harness.tree import read_text
from sgpo.models.failures import Rejected
from sgpo.models.meter import Meter
from sgpo.models.usage import UsageScope

log = get_logger(__name__)
CHARACTERS_A_TOKEN = 3  # cautious: prose has about 4
LEAST_SHARE_TOKENS = 2_000  # however small the budget's share is
LITTLE_ROOM_CHARACTERS = 1_500
HISTORY_SHARE = 0.15  # of the room
LEAST_PATCH_CHARACTERS, ATTEMPT_CHARACTERS = 150, 400


def evidence_tokens(config: Config, usd_a_token: float = 0) -> int:
    """Return the tokens of evidence that one diagnosis or proposal may have, by the budget."""
    search, caps = config.search, config.budget
    tokens = min(caps.tokens, caps.usd / usd_a_token) if caps.usd and usd_a_token else caps.tokens
    prompts = max(search.rounds, 1) * (search.proposals + 1)
    return max(int(search.evidence_share * tokens / prompts), LEAST_SHARE_TOKENS)


def ask_with_evidence(
    config: Config,
    meter: Meter,
    template: str,
    harness: Harness,
    cases: Sequence[Case],
    background: Background,
    seed: int,
    usage: UsageScope,
    /,
    **values: Any,
) -> tuple[str, str]:
    """Return the reply and why it ended. A prompt that is refused is halved and sent again."""
    prompt = partial(render, "sgpo.edits", template, **_harness_values(harness), **values)
    free = meter.prompt_tokens * CHARACTERS_A_TOKEN - len(prompt(evidence=""))
    room = min(free, evidence_tokens(config, meter.usd_a_prompt_token) * CHARACTERS_A_TOKEN)
    if room < LITTLE_ROOM_CHARACTERS:
        log.info(
            f"The harness nearly fills the context of {meter.config.name}: little evidence fits"
        )
    while True:
        evidence = render_evidence(harness, cases, background, room)
        try:
            return meter.ask(prompt(evidence=evidence), seed, usage)
        except Rejected:  # providers word an overflow in too many ways to tell it apart
            room = min(room, len(evidence)) // 2
            if room < LEAST_CHARACTERS:
                raise


def render_evidence(
    harness: Harness, cases: Sequence[Case], background: Background, characters: int
) -> str:
    """Return the background, the cases and the earlier edits, in about this many characters."""
    room = int(HISTORY_SHARE * characters)
    attempts = background.history[: room // ATTEMPT_CHARACTERS]
    each = max(room // (len(attempts) or 1) - ATTEMPT_CHARACTERS // 2, LEAST_PATCH_CHARACTERS)
    history = [a._replace(reason=trim(a.reason, 160), patch=trim(a.patch, each)) for a in attempts]
    text = partial(render, "sgpo.edits", "evidence", background=background, history=history)
    prompts = {name: agent.text for name, agent in harness.agents.items()}
    return text(cases=render_cases(cases, characters - len(text(cases="")), prompts))


def _harness_values(harness: Harness) -> dict[str, Any]:
    agents = [
        {
            "name": name,
            "text": agent.text.strip(),
            "tools": names_in(agent.fields.get("tools")),
            "describes": agent.describes,
        }
        for name, agent in harness.agents.items()
    ]
    path = harness.routing_path
    routing = path and {"path": path, "text": read_text(harness.tree, path).strip()}
    return {"agents": agents, "routing": routing}
