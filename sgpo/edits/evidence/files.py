"""The evidence as files that a coding agent can search, with nothing trimmed."""

from collections.abc import Sequence

from sgpo.common.templates import render
from sgpo.edits.evidence import Background, Case
from sgpo.edits.evidence.rendering import WHOLE, render_cases
from sgpo.harness.tree import File, Tree

FOLDER = ".sgpo/evidence"


def evidence_files(cases: Sequence[Case], background: Background) -> Tree:
    """Return a summary, a file for each case, and one for each earlier edit."""
    texts = {
        "README.md": render("sgpo.edits", "evidence", background=background, history=[], cases="")
    }
    for place, case in enumerate(cases, 1):
        name = f"{case.number or place:02}-{'failed' if case.failed else 'passed'}"
        texts[f"cases/{name}.md"] = render_cases([case], WHOLE)
    for place, (edit, outcome, reason, patch) in enumerate(reversed(background.history), 1):
        texts[f"history/{place:02}-{outcome}.diff"] = f"{edit}\n{reason}\n\n{patch}\n"
    return {f"{FOLDER}/{path}": File(text.encode(errors="replace")) for path, text in texts.items()}
