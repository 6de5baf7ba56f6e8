"""Worked examples in a prompt. The built-in runtime sends them as chat turns."""

import re
from typing import NamedTuple

_EXAMPLE = re.compile(
    r"<example>\s*<user>(.*?)</user>\s*<assistant>(.*?)</assistant>\s*</example>\n?", re.S
)


class Example(NamedTuple):
    user: str
    assistant: str

    def render(self) -> str:
        turns = f"<user>{self.user}</user>\n<assistant>{self.assistant}</assistant>"
        return f"<example>\n{turns}\n</example>\n"


def split_examples(prompt: str) -> tuple[str, list[Example]]:
    """The instructions without their examples, and the examples in order."""
    examples = [Example(user.strip(), reply.strip()) for user, reply in _EXAMPLE.findall(prompt)]
    return _EXAMPLE.sub("", prompt).strip(), examples
