"""Worked examples in a prompt. The built-in runtime sends them as chat turns."""

import re
from typing import NamedTuple

_EXAMPLE = re.compile(
    r"<example>\s*<user>(.*?)</user>\s*<assistant>(.*?)</assistant>\s*</example>\n?", re.S
)


class Example(NamedTuple):
    """An input, and the reply that it should get."""

    user: str
    assistant: str

    def render(self) -> str:
        """Return the example as it is written in a prompt."""
        turns = f"<user>{self.user}</user>\n<assistant>{self.assistant}</assistant>"
        return f"<example>\n{turns}\n</example>\n"


def split_examples(prompt: str) -> tuple[str, list[Example]]:
    """Return a prompt's instructions without its examples, and the examples in order."""
    examples = [Example(user.strip(), reply.strip()) for user, reply in _EXAMPLE.findall(prompt)]
    return _EXAMPLE.sub("", prompt).strip(), examples
