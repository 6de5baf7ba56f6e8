"""Models' published limits, read from litellm's list without the seconds that its import takes."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

_LIST = "litellm/model_prices_and_context_window_backup.json"
UNKNOWN_CONTEXT_TOKENS = 16_000  # what sgpo's own prompts fill at most
UNKNOWN_WORST_TOKENS = 128_000  # what is reserved for a reply, or for input that is not in sight
UNKNOWN_CLAUDE_OUTPUT_TOKENS = 32_000  # Anthropic's protocol has no request without a limit


@dataclass(frozen=True)
class Published:
    """What is published of one model. Each figure is None for a model that is not listed."""

    input_tokens: int | None
    output_tokens: int | None
    responses_only: bool  # it has no chat endpoint
    entry: dict[str, Any]


def published(vendor: str, model: str) -> Published:
    """Return the model's published figures. A local server's limits are its own, so it has none."""
    names = () if vendor.startswith("ollama") else (f"{vendor}/{model}", model)
    entries = (_entries().get(name, {}) for name in names)
    entry: dict[str, Any] = next((e for e in entries if _is_from(vendor, e)), {})
    limits = [entry.get(f"max_{side}_tokens") for side in ("input", "output")]
    inputs, outputs = (int(limit) if limit else None for limit in limits)
    return Published(inputs, outputs, entry.get("mode") == "responses", entry)


def listed_vendor(model: str) -> str | None:
    """Return who serves a model that is named without its vendor."""
    vendor: str | None = _entries().get(model, {}).get("litellm_provider")
    return vendor


def _is_from(vendor: str, entry: dict[str, Any]) -> bool:
    return str(entry.get("litellm_provider")).startswith(vendor)


@cache
def _entries() -> dict[str, dict[str, Any]]:
    file = Path(str(distribution("litellm").locate_file(_LIST)))
    return dict(json.loads(file.read_bytes()))
