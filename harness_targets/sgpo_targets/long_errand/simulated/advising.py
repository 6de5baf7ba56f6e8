"""The simulated proposer. It picks rules blindly, and believes every note."""

import json
import re
from random import Random

from .running import section

RULES = (
    "Before you ask the crier, recall where the thing is kept.",
    "When you learn where a thing is kept, note it.",
    "If you have forgotten something, track it.",
    "After each delivery, commit what is left.",
    "Check where you are before each step.",
    "Be polite to everyone.",
    "Keep your replies short.",
    "Hurry, and do not stop to think.",
)


def advice(prompt: str, rng: Random) -> str:
    if "<bank>" in prompt:
        return "\n".join(map(json.dumps, decisions(prompt) or [{"do": "skip"}]))
    if "<request " in prompt:
        rule = rng.choice(
            [rule for rule in RULES if rule not in section(prompt, "harness")] or RULES
        )
        return f'<append target="runner">\n{rule}\n</append>'
    return "The runner spends too many steps before its deliveries are made."


def decisions(prompt: str) -> list[dict[str, object]]:
    bank = {
        item: int(n)
        for n, item in re.findall(r"(\d+) \[\w+\] The (\w+) is", section(prompt, "bank"))
    }
    notes = {
        item: note for note, item in re.findall(r"(The (\w+) is kept.*)", section(prompt, "notes"))
    }
    return [
        {"do": "update", "id": bank[item], "text": note}
        if item in bank
        else {"do": "add", "category": "facts", "text": note}
        for item, note in notes.items()
    ]
