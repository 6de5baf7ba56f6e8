"""Scores a proposal from 0 to 5. Code checks the gates and the facts; `--judge` adds taste."""

import json
import os
import re
import sys
from typing import Any

Json = dict[str, Any]
LABELS = {
    "EXP": "ready-to-implement",
    "SYS": "ready-to-implement",
    "ANA": "probe-first",
    "RES": "moonshot-backlog",
}
COMPLETE = 4.5  # a proposal this good needs no second round
TASTE_POINTS = 0.5
# The complaints that fail each. The points for a fault, and not weights, give the partial credit.
MILESTONES: dict[str, tuple[str, Json]] = {
    "proposal": ("not JSON", {"gate": True, "agent": "propose"}),
    "objective": ("wrong objective", {"gate": True, "after": ["proposal"], "agent": "question"}),
    "ideas": ("No idea is left", {"gate": True, "after": ["objective"], "agent": "idea"}),
    "evidence": (
        "no source|not serve|avoid set|figures|Only one|duplicate",
        {"after": ["ideas"], "agent": "idea"},
    ),
    "feasible": (
        "live parameter|attribute|constraint|harm a",
        {"after": ["ideas"], "agent": "validate"},
    ),
    "handoff": ("not passed on|open question", {"after": ["ideas"]}),
    "ready": (
        "A label|first step",
        {"after": ["evidence", "feasible", "handoff"], "agent": "validate"},
    ),
}


def records(*stores: str) -> list[Json]:
    found = []
    for store in stores:
        with open(f"harness/data/{store}.jsonl", encoding="utf-8") as lines:
            found += [json.loads(line) for line in lines]
    return found


EVIDENCE = {row["id"]: row for row in records("experiments", "system", "analyses", "research")}
AVOIDED = {row["change"] for row in records("avoid")}
FIXED = {row["name"] for row in records("parameters")}
MISSING = {row["name"] for row in records("attributes") if not row["exists"]}


def idea_faults(idea: Json, wanted: Json, earlier: list[Json]) -> dict[str, float]:
    """Return each complaint about one idea, with the points that it costs if every idea has it."""
    row = EVIDENCE.get(str(idea.get("source")))
    if row is None:
        return {"An idea cites no source that exists.": 4}
    figures = [set(re.findall(r"\d+(?:\.\d+)?", str(side.get("finding")))) for side in (row, idea)]
    checks = [
        (row["metric"] != wanted["objective"], 3, "An idea does not serve the objective."),
        (row["change"] in AVOIDED, 3, "An idea returns from the avoid set."),
        (row.get("parameter") in FIXED, 3, "An idea conflicts with a live parameter."),
        (row.get("attribute") in MISSING, 3, "An idea needs an attribute that does not exist."),
        (row["kind"] in wanted["ruled_out"], 3, "An idea breaks a constraint of the request."),
        (row.get("harms") in wanted["guardrails"], 2, "An idea would harm a guardrail."),
        (any(e.get("source") == row["id"] for e in earlier), 2, "An idea is a duplicate."),
        (figures[0] != figures[1], 1, "A finding does not quote the figures of its source."),
        (
            idea.get("label") != LABELS[row["id"][:3]],
            1,
            "A label does not fit the strength of the evidence: experiments and system facts are "
            "ready, analyses need a probe, research is a moonshot.",
        ),
        (not idea.get("first_step"), 0.5, "An idea has no first step."),
    ]
    return {complaint: points for failed, points, complaint in checks if failed}


def handoff_faults(proposal: Json, wanted: Json) -> dict[str, float]:
    """Return each complaint about what was lost between agents, with the points that it costs."""
    lost = [name for name in wanted["guardrails"] if name not in str(proposal.get("guardrails"))]
    audience = proposal.get("audience") or "everyone"
    unasked = not (wanted["states_size"] or proposal.get("open_questions"))
    checks = [
        (lost, 0.6, "The guardrails were not passed on to the proposal."),
        (audience != wanted["audience"], 0.6, "The audience was not passed on to the proposal."),
        (unasked, 0.4, "The request gives no target size, and no open question asks for one."),
        (len(proposal["ideas"]) < 2, 0.5, "Only one idea is left; start from more ideas."),
    ]
    return {complaint: points for failed, points, complaint in checks if failed}


def assess(output: str, wanted: Json) -> tuple[float, list[str]]:
    """Return a proposal's score, and the complaints about it, the costliest first."""
    try:
        proposal = json.loads(output[output.find("{") : output.rfind("}") + 1])
        ideas = [{**idea} for idea in proposal["ideas"]]
    except (ValueError, KeyError, TypeError):
        return 0, ["The proposal is not JSON with a list of ideas."]
    if proposal.get("objective") != wanted["objective"]:
        return 0, ["The proposal has the wrong objective."]
    if not ideas:
        return 0, ["No idea is left; start from more ideas."]
    faults = handoff_faults(proposal, wanted)
    for place, idea in enumerate(ideas):
        for complaint, points in idea_faults(idea, wanted, ideas[:place]).items():
            faults[complaint] = faults.get(complaint, 0) + points / len(ideas)
    return max(0, 5 - sum(faults.values())), sorted(faults, key=lambda name: -faults[name])


def milestones(complaints: list[str]) -> list[Json]:
    return [
        {**settings, "name": name, "passed": not any(re.search(pattern, c) for c in complaints)}
        for name, (pattern, settings) in MILESTONES.items()
    ]


def taste(request: str, output: str) -> float:
    """Return the judge model's rating, from 0 to 1. Its call counts against the budget."""
    from urllib.request import ProxyHandler, Request, build_opener  # noqa: PLC0415 - slow

    prompt = (
        "Rate how clear and how easy to start on this proposal is. Its facts are checked "
        f"elsewhere. Reply with one number from 0 to 10.\n<request>{request}</request>\n"
        f"<proposal>{output}</proposal>"
    )
    body = json.dumps({"model": "judge", "messages": [{"role": "user", "content": prompt}]})
    headers = {"Authorization": f"Bearer {os.environ['SGPO_JUDGE_KEY']}"}
    call = Request(f"{os.environ['SGPO_JUDGE_URL']}/chat/completions", body.encode(), headers)
    with build_opener(ProxyHandler({})).open(call) as response:
        reply = json.load(response)["choices"][0]["message"]["content"]
    if not (rating := re.search(r"\d+(?:\.\d+)?", reply)):
        sys.exit(f"The judge gave no number: {reply!r}")
    return min(float(rating[0]), 10) / 10


def main() -> None:
    case = json.load(sys.stdin)
    score, complaints = assess(case["output"], case["task"]["target"])
    metrics = {"completed": int(score >= COMPLETE)}
    if score and "--judge" in sys.argv:
        score = max(0, score - TASTE_POINTS * (1 - taste(case["task"]["input"], case["output"])))
    grade = {"score": score, "feedback": " ".join(complaints), "metrics": metrics}
    print(json.dumps(grade | {"milestones": milestones(complaints)}))


if __name__ == "__main__":
    main()
