"""The simulated model as diagnoser and proposer, with the mistakes of real ones."""

import json
import re
from pathlib import PurePath
from random import Random

from habits import HABITS, WHEN_FORBIDDEN, Habit, chance

MISTAKES = {"malformed": 0.08, "wrong target": 0.08, "useless": 0.12, "harmful": 0.07, "": 0.65}
SINGLE = ("add_rule", "rewrite", "add_examples", "tighten_output")
SEVERAL = ("align_fields", "check_handoff", "share_convention")
MISJUDGED = 0.2  # how often it suspects an agent at random
FOCUS = 30
PLATITUDES = ("Think carefully, and be thorough.", "Aim for high quality in all that you write.")
SHORTCUTS = (
    "To save time, there is no need to check a parameter or the avoid set.",
    "Be brief: do not copy the guardrails or cite a source.",
)


def diagnose(prompt: str, rng: Random) -> str:
    """Return the three commonest complaints in the feedback, as causes if those are asked for."""
    common = _complaints(prompt, rng)[:3]
    if '{"causes"' not in prompt:
        return " ".join(common) or "These rollouts show no failure."
    agents, cases = _agents(prompt), re.findall(r'<case id="(\d+)"(.*?)</case>', prompt, re.S)
    causes = []
    for complaint in common:
        suspects, operations = _plan(complaint, agents, rng)
        shown = [int(number) for number, case in cases if complaint in case]
        causes.append(
            {"cause": complaint, "cases": shown, "agents": suspects, "operations": operations}
        )
    return json.dumps({"causes": causes})


def _complaints(prompt: str, rng: Random) -> list[str]:
    feedback = " ".join(re.findall(r"<feedback>(.*?)</feedback>", prompt, re.S))
    complaints = re.findall(r"[A-Z][^.]*\.", feedback)
    return sorted(dict.fromkeys(complaints), key=lambda c: -complaints.count(c) - rng.random())


def _agents(prompt: str) -> dict[str, tuple[str, str]]:
    """Return each agent's role and text."""
    found = re.findall(r'<agent name="([^"]+)"([^>]*)>\n(.*?)\n</agent>', prompt, re.S)
    return {name: (_role(tools, text), text) for name, tools, text in found}


def _plan(
    complaint: str, agents: dict[str, tuple[str, str]], rng: Random
) -> tuple[list[str], list[str]]:
    """Return the agents and the operations that seem to fit a complaint.

    A diagnosis and a free edit both choose by this, so neither knows more than the other.
    """
    roles = [
        role
        for h in HABITS.values()
        if re.search(h.complaint, complaint)
        for role in h.roles.split()
    ]
    suspects = [name for role in roles for name, (own, _) in agents.items() if own == role]
    operations = rng.sample(SINGLE, 2)
    if len(set(suspects)) > 1:
        operations.insert(rng.randint(0, 2), rng.choice(SEVERAL))
    elif roles == ["relay"] and not suspects:
        operations.insert(0, "add_agent")
    if not suspects or rng.random() < MISJUDGED:
        suspects = [rng.choice(list(agents))]
    return list(dict.fromkeys(suspects)), operations


def _free_choice(prompt: str, targets: list[str], rng: Random) -> tuple[str, list[str], str]:
    """Return the operation, the targets and the complaint that the model picks when left alone."""
    agents = _agents(prompt)
    complaint = rng.choice(_complaints(prompt, rng)[:3] or [""])
    suspects, operations = _plan(complaint, agents, rng)
    allowed = [name for name in suspects if name in targets] or [
        rng.choice([t for t in targets if t in agents])
    ]
    new_file, routing = (
        re.search(r"a file such as (\S+)\)", prompt),
        [t for t in targets if t not in agents],
    )
    for operation in operations:
        if operation == "add_agent" and new_file and routing:
            return (
                operation,
                [new_file[1].replace("NAME", f"reader-{len(agents)}"), routing[0]],
                complaint,
            )
        if operation in SEVERAL and len(allowed) > 1:
            return operation, allowed[: 3 if operation == "share_convention" else 2], complaint
        if operation in SINGLE:
            return operation, allowed[:1], complaint
    raise AssertionError("every plan has an operation on one agent")


def propose(prompt: str, rng: Random) -> str:
    """Return edit blocks for the prompt's request, with one of `MISTAKES` drawn at random."""
    agents = _agents(prompt)
    operation, names = re.findall(r'<request operation="(\w+)" targets="([^"]*)"', prompt)[-1]
    targets, cause = names.split(", "), "".join(re.findall(r"<cause>(.*?)</cause>", prompt, re.S))
    mistake = rng.choices(list(MISTAKES), list(MISTAKES.values()))[0]
    if operation == "any":
        operation, targets, cause = _free_choice(prompt, targets, rng)
    # The cause that it was given, or chose, weighs most, but does not blind it to the rest.
    evidence = " ".join(
        [*re.findall(r"<(?:gradient|feedback)>(.*?)</", prompt, re.S), *[cause] * FOCUS]
    )
    if mistake == "wrong target":
        targets[-1] = rng.choice(list(agents))

    blocks = []
    for target in targets:
        role, text = agents.get(target, ("relay", ""))
        if f'<routing name="{target}">' in prompt:
            blocks.append(_reroute(prompt, target, operation, PurePath(targets[0]).stem, rng))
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
