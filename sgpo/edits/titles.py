"""An edit's title: one line that says what changed."""

import re
from difflib import ndiff

from sgpo.common.text import count
from sgpo.edits.change import Change
from sgpo.edits.lineage import TRAILER
from sgpo.harness.examples import split_examples

MOST_CHARACTERS = 72
MOST_NAMES = 3
# A title goes into commit messages and pull requests, where markup, links and mentions would act.
_NOT_PLAIN = re.compile(r"[^\w .,:;'\"()/+%=?…-]|(?<=:)//|(?<=www)\.|(?<!\w)_+|_+(?!\w)")


def title_of(change: Change, said: str) -> str:
    """Return the targets' names, and the proposer's own words, or else what the patch shows."""
    names = [target.name for target in change.targets]
    subject = ", ".join(names) if len(names) <= MOST_NAMES else count(len(names), "agent")
    words = _plain(said).removeprefix(f"{subject}:").strip(" .") or _plain(_shown_by(change))
    return f"{subject}: {_cut(words, MOST_CHARACTERS)}"


def _shown_by(change: Change) -> str:
    if change.added or change.removed:
        return f"{'add' if change.added else 'remove'} {(change.added or change.removed)[0].name}"
    if change.routing:
        return "change the routing"
    texts = [(old.text, new.text) for old, new in change.edited]
    if more := sum(max(len(split_examples(b)[1]) - len(split_examples(a)[1]), 0) for a, b in texts):
        return f"add {count(more, 'example')}"
    texts += [(change.parent.code[path], change.child.code[path]) for path in change.code]
    texts.append((change.parent.bank, change.child.bank))
    lines = [line for a, b in texts for line in ndiff(a.splitlines(), b.splitlines())]
    added, removed = (
        [n[2:].strip() for n in lines if n[0] == sign and n[2:].strip()] for sign in "+-"
    )
    if sorted(added) == sorted(removed):
        return f'move "{_cut(added[0], 50)}"' if added else "change its spacing or its description"
    verb = "reword to" if added and removed else "add" if added else "remove"
    more_lines = len(added or removed) - 1
    rest = f" and {count(more_lines, 'more line')}" if more_lines else ""
    return f'{verb} "{_cut((added or removed)[0], MOST_CHARACTERS - 14 - len(rest))}"{rest}'


def _plain(text: str) -> str:
    return " ".join(_NOT_PLAIN.sub(" ", text).replace(TRAILER.strip(), "").split())


def _cut(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1].rsplit(" ", 1)[0] + "…"
