"""A promoted result's commit message, fit to be a pull request's description."""

import textwrap

from sgpo.common.text import count, printable, trim
from sgpo.edits.lineage import TRAILER
from sgpo.report.summary import Summary
from sgpo.report.summary_text import SIMULATED, gain_phrase, headline, summary_rows


def commit_message(summary: Summary, notes: list[str]) -> str:
    gain = gain_phrase(summary) or "not tested"
    marks = [str(summary.verdict), *["simulated"] * summary.simulated]
    paragraphs = [
        f"Improve the harness: {gain} ({', '.join(marks)})",
        _wrapped(f"The result of {count(len(summary.edits), 'edit')} is {headline(summary)}."),
        *[SIMULATED] * summary.simulated,
    ]
    for edit in summary.edits:
        lines = [_wrapped(f"{edit.number}. {edit.edit}: {edit.reason}.", later="   ")]
        if edit.gradient:  # a model's words: indented, so that Markdown shows them as they are
            lines += ["", _wrapped(f"Diagnosis: {trim(edit.gradient, 600)}", " " * 7, " " * 7)]
        paragraphs.append("\n".join(lines))
    rows = [
        (name, text.replace("\n", "; "))
        for name, text in summary_rows(summary)
        if name != "Changed"
    ]
    paragraphs.append("\n".join(_wrapped(f"- {name}: {text}", later="  ") for name, text in rows))
    paragraphs += [*map(_wrapped, notes), f"{TRAILER}{summary.run}"]
    return printable("\n\n".join(paragraphs)) + "\n"


def _wrapped(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(" ".join(text.split()), 72, initial_indent=first, subsequent_indent=later)
