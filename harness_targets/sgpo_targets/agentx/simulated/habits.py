"""What the simulated model may do or neglect, and the wording that reminds it.

A prompt asks for a habit when one of its sentences touches every one of the habit's topics, in any
of their words. Unasked, the model still has the habit some of the time.
"""

import re
from functools import lru_cache
from random import Random
from typing import NamedTuple

WHEN_ASKED, WHEN_FORBIDDEN = 0.97, 0.05
ATTENTION_CHARACTERS = 1_500  # a prompt twice as long has its rules followed half as often

CHECK = r"check|look|consult|search|verif|confirm|compar|screen|make sure|ensure|test"
DROP = r"reject|drop|discard|remov|exclud|leave out|filter|never|not |n't|rule out|avoid|skip|omit"
CARRY = (
    r"pass|cop(y|ie)|carr|forward|keep|preserv|repeat|includ|retain|hand|relay|echo|reply|return"
)
LIMITS = r"constraint|restriction|ruled.out|rules out|off.limits|forbid|not allowed|cannot be done"
CONTEXT = r"guardrail|audience|(all|every|other) (\w+ )?field|whole brief|unchanged"
WAIVED = r"no need to|need not|(do not|don't|never) (bother|check|look|consult|pass|copy)|^ignore"


class Habit(NamedTuple):
    roles: str  # the first is where it belongs
    unasked: float
    topics: tuple[str, ...]
    complaint: str  # how feedback speaks of its absence
    remedies: tuple[str, ...]  # what the model writes, as a proposer


HABITS = {
    "json": Habit(
        "write brief ideate check", 0.6, ("json",), "not JSON", ("Answer with valid JSON only.",)
    ),
    "guardrails": Habit(
        "brief",
        0.5,
        (r"guardrail|must not (get worse|regress)",),
        "guardrails were",
        ("Name every guardrail in the request.",),
    ),
    "audience": Habit(
        "brief",
        0.5,
        (r"audience|segment|population|who it is for",),
        "audience was",
        ("Say which audience the request is about.",),
    ),
    "size": Habit(
        "brief",
        0.45,
        (r"size|how (much|large|big)|number|magnitude|numeric", r"ask|question|unclear|flag"),
        "target size",
        (
            "If the request gives no target size, ask for one as an open question.",
            "Flag it as unclear when nobody says how much the metric should move.",
        ),
    ),
    "note_limits": Habit(
        "brief",
        0.25,
        (LIMITS,),
        "breaks a constraint",
        (
            "Record under `ruled_out` any constraint on the kind of change: model, ui or data.",
            "List the restrictions that the engineer sets, such as no retraining.",
        ),
    ),
    "carry": Habit(
        "ideate check relay",
        0.5,
        (CARRY, CONTEXT),
        "passed on|open question",
        (
            "Copy the guardrails, audience and open questions into your reply unchanged.",
            "Pass on every other field that you received.",
        ),
    ),
    "cite": Habit(
        "ideate",
        0.5,
        (r"source|cite|citation",),
        "no source",
        ("Cite the id of a source for every idea.",),
    ),
    "quote": Habit(
        "ideate",
        0.7,
        (r"finding|figure|number", r"exact|verbatim|word for word|quote|as written"),
        "figures",
        (
            "Quote each finding word for word, with its figures.",
            "Give the numbers exactly as the record has them.",
        ),
    ),
    "avoid": Habit(
        "ideate",
        0.35,
        (r"avoid.(set|list)|already (been )?tried|tried (already|before)", f"{CHECK}|{DROP}"),
        "avoid set",
        (
            "Search the avoid set, and drop every change that is in it.",
            "Never suggest something that was tried before: look it up first.",
        ),
    ),
    "obey_limits": Habit(
        "ideate",
        0.5,
        (LIMITS, f"{DROP}|respect|obey|honou?r"),
        "breaks a constraint",
        (
            "Leave out changes of a kind that the brief has ruled out.",
            "Respect every constraint in the brief.",
        ),
    ),
    "protect": Habit(
        "ideate",
        0.3,
        (r"guardrail", r"harm|hurt|damag|worse|risk|violat|regress"),
        "harm a guardrail",
        (
            "Discard any change whose record says that it harms one of the guardrails.",
            "Do not propose what would make a guardrail worse.",
        ),
    ),
    "plenty": Habit(
        "ideate",
        0.1,
        (r"five|six|seven|more ideas|spare|every relevant|as many", r"idea|change|experiment"),
        "more ideas",
        ("Offer six changes where you can, since some will be rejected.",),
    ),
    "parameters": Habit(
        "check",
        0.4,
        (r"parameter|live setting", f"{CHECK}|{DROP}"),
        "live parameter",
        ("Check every parameter against the live values.",),
    ),
    "attributes": Habit(
        "check",
        0.35,
        (r"attribute|feature store", f"{CHECK}|{DROP}"),
        "attribute",
        (
            "Look up each attribute, and reject ideas that need one which does not exist.",
            "Confirm in the feature store that an idea's inputs are there.",
        ),
    ),
    "labels": Habit(
        "check",
        0.5,
        (r"label|ready|probe|moonshot", r"evidence|source|analys|research"),
        "label does not",
        (
            "Label by source: experiments are ready, analyses need a probe, research waits.",
            "Let the strength of the evidence decide the label.",
        ),
    ),
    "first_step": Habit(
        "write",
        0.4,
        (r"(first|next).step|where to (start|begin)",),
        "first step",
        ("Tell the developer the first step for each idea.",),
    ),
    # An agent that is busy with a job of its own reads past repeats, however it is told.
    "dedupe": Habit(
        "relay",
        0.1,
        (r"duplicat|repeat(s|ed)|twice|redundant|same idea",),
        "duplicate",
        (
            "Read the ideas once more, and remove any duplicate.",
            "If the same change is listed twice, keep only the first.",
        ),
    ),
}


@lru_cache(maxsize=4096)
def chance(prompt: str, name: str) -> float:
    """Return the probability that the model follows a habit under this prompt."""
    habit = HABITS[name]
    sentences = re.split(r"(?<=[.!?])\s+|\n\s*\n", prompt.lower())
    about = [s for s in sentences if all(re.search(topic, s) for topic in habit.topics)]
    if any(re.search(WAIVED, sentence) for sentence in about):
        return WHEN_FORBIDDEN
    if not about:
        return habit.unasked
    attention = min(1, ATTENTION_CHARACTERS / max(1, len(prompt)))
    return habit.unasked + (WHEN_ASKED - habit.unasked) * attention


class Mind(NamedTuple):
    """The model under one prompt, which decides at random whether it follows each habit."""

    prompt: str
    rng: Random

    def does(self, habit: str) -> bool:
        return self.rng.random() < chance(self.prompt, habit)
