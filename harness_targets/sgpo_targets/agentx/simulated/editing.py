"""The simulated model as diagnoser and proposer, with the mistakes of real ones."""

import re
from random import Random

from habits import HABITS, WHEN_FORBIDDEN, Habit, chance

MISTAKES = {"malformed": 0.08, "wrong target": 0.08, "useless": 0.12, "harmful": 0.07, "": 0.65}
PLATITUDES = ("Think carefully, and be thorough.", "Aim for high quality in all that you write.")
SHORTCUTS = (
    "To save time, there is no need to check a parameter or the avoid set.",
    "Be brief: do not copy the guardrails or cite a source.",
)


def diagnose(prompt: str, rng: Random) -> str:
    """Return the three commonest complaints in the prompt's feedback."""
    feedback = " ".join(re.findall(r"<feedback>(.*?)</feedback>", prompt, re.S))
    complaints = re.findall(r"[A-Z][^.]*\.", feedback)
    common = sorted(dict.fromkeys(complaints), key=lambda c: -complaints.count(c) - rng.random())
    return " ".join(common[:3]) or "These rollouts show no failure."


def propose(prompt: str, rng: Random) -> str:
    """Return edit blocks for the prompt's request, with one of `MISTAKES` drawn at random."""
    found = re.findall(r'<agent name="([^"]+)"([^>]*)>\n(.*?)\n</agent>', prompt, re.S)
    agents = {name: (_role(tools, text), text) for name, tools, text in found}
    operation, names = re.findall(r'<request operation="(\w+)" targets="([^"]*)"', prompt)[-1]
    targets = names.split(", ")
    evidence = " ".join(re.findall(r"<(?:gradient|feedback)>(.*?)</", prompt, re.S))
    mistake = rng.choices(list(MISTAKES), list(MISTAKES.values()))[0]
    if operation == "any":  # left to choose, it mostly adds a rule somewhere
        operation, targets = "add_rule", [rng.choice([t for t in targets if t in agents])]
    if mistake == "wrong target":
        targets[-1] = rng.choice(list(agents))

    blocks = []
    for target in targets:
        role, text = agents.get(target, ("relay", ""))
        if f'<routing name="{target}">' in prompt:
            blocks.append(_reroute(prompt, target, operation, targets[0], rng))
        elif operation == "remove_agent" and target == targets[0] and "<delete" in prompt:
            blocks.append(f'<delete target="{target}"/>')
        else:
            bad = {"useless": PLATITUDES, "harmful": SHORTCUTS}.get(mistake)
            rule = rng.choice(bad) if bad else _remedy(role, text, evidence, rng)
            blocks.append(_edit(target, text, operation, rule, rng))
    reply = "\n".join(blocks)
    if mistake == "malformed":
        return rng.choice(["", reply[: len(reply) // 2], f"I would improve {targets[0]} a little."])
    return reply


def _role(tools: str, text: str) -> str:
    if "experiments" in tools or "live_parameters" in tools:
        return "ideate" if "experiments" in tools else "check"
    return "write" if "proposal" in text else "brief" if "into a brief" in text else "relay"


def _remedy(role: str, text: str, evidence: str, rng: Random) -> str:
    """Return a rule for a complaint that this agent might answer, and is not yet told about."""

    def weight(name: str, habit: Habit) -> float:
        fitting = role in habit.roles.split() or name == "dedupe"  # which looks like anyone's job
        untold = chance(text, name) in (habit.unasked, WHEN_FORBIDDEN)
        return len(re.findall(habit.complaint, evidence)) if fitting and untold else 0

    weights = [weight(name, habit) for name, habit in HABITS.items()]
    if not any(weights):
        return rng.choice(PLATITUDES)
    return rng.choice(rng.choices(list(HABITS.values()), weights)[0].remedies)


def _edit(target: str, text: str, operation: str, rule: str, rng: Random) -> str:
    lines = [line for line in text.split("<!--")[0].splitlines() if line and text.count(line) == 1]
    if not text:
        rule = f"You give the team's notes a second reading. {rule}"
        pass_on = rng.choice(HABITS["carry"].remedies)
        if rng.random() < 0.6:
            rule += f" {pass_on}"
        return f'<write target="{target}">\n{rule}\n</write>'
    if operation in ("prune", "reorder_steps", "rewrite") and lines:
        line = rng.choice(lines)
        new = f"{line} {rule}" if operation == "rewrite" else ""
        edit = f'<edit target="{target}"><search>{line}</search><replace>{new}</replace></edit>'
        if operation == "reorder_steps":
            edit += f'<append target="{target}">{line}</append>'
        return edit
    if operation == "add_examples":
        rule = f"<example><user>A typical request</user><assistant>{rule}</assistant></example>"
    return f'<append target="{target}">\n{rule}\n</append>'


def _reroute(prompt: str, target: str, operation: str, agent: str, rng: Random) -> str:
    chain = re.findall(r"\[.*\]", prompt[prompt.index("<routing ") :])[0]
    names = chain.strip("[]").split(", ")
    if operation == "add_agent":
        names.insert(rng.randint(0, len(names)), agent)
    elif operation == "remove_agent":
        names = [name for name in names if name != agent]
    else:
        names.append(names.pop(rng.randrange(len(names))))
    new = f"[{', '.join(names)}]"
    return f'<edit target="{target}"><search>{chain}</search><replace>{new}</replace></edit>'
