"""Finds out whether edits reach the running harness, by making one and watching for it.

A harness may read its files from elsewhere than the copy that a rollout gets, as from its image.
Every candidate then behaves as the baseline does.
"""

from collections.abc import Sequence
from contextlib import suppress

from sgpo.common.text import count, join_with_and, normalise
from sgpo.errors import InputError
from sgpo.evaluation.evaluator import Evaluator, Trial
from sgpo.evaluation.trace import fixed_pieces, invoked
from sgpo.evaluation.transcript import strings_sent
from sgpo.harness.layout import Harness, load_harness
from sgpo.harness.tree import with_text
from sgpo.project import Project
from sgpo.store.scored import ScoredRollout

PROBE = "probe"  # the purpose of these rollouts
MARK = "sgpo"
MARKED_PIECES, LEAST_CHARACTERS = 3, 12  # of each prompt, and of each of those
MOST_TASKS = 8
BROKEN_CODE = ") ( sgpo has broken this file, to see whether the harness reads it.\n"
HOW_TO_READ = (
    "Each rollout starts in a new copy of the harness, which $SGPO_HARNESS names. Read and run the "
    "files there, and none from the image, an installed package or your own folder."
)


def check_arrival(
    project: Project,
    evaluator: Evaluator,
    baseline: str,
    results: Sequence[ScoredRollout],
    whole: bool = True,
) -> list[str]:
    """Return a warning if edits to some of the files do not arrive.

    It takes one rollout as a rule, and none if the harness has no code to edit and calls no model.
    What the results do not show is taken to be in order.

    Args:
        project: The open project.
        evaluator: It pays for the rollouts.
        baseline: The user's version.
        results: Its rollouts. Those that sent a prompt are made again, with the prompt changed.
        whole: Whether those are of all the tasks that the search goes by. Code is judged only
            then, since it may be loaded for some tasks alone.

    Raises:
        InputError: Edits were seen not to arrive, and none was seen to.
        CapReached: The budget does not cover the rollouts.
    """
    harness = project.harness(baseline)
    if not harness.config.entry:  # the built-in runtime reads the copy
        return []
    finished = [result for result in results if not result.rollout.error]
    arrived, stale = _try_prompts(project, evaluator, harness, baseline, finished)
    causes = []
    if stale:
        paths = join_with_and(sorted({harness.agents[name].path for name in stale}))
        causes.append(f"sgpo changed {paths}, and the model was still sent the old text.")
    if whole and harness.code and finished and not arrived:
        if _reads_code(project, evaluator, harness, baseline, finished):
            arrived = True
        else:
            causes.append(
                f"sgpo broke {join_with_and(list(harness.code))}, and the harness gave the same "
                f"outputs on all {count(len(finished), 'task')}."
            )
            if harness.agents and not stale:  # they may arrive, in ways that no model call shows
                return [f"Edits to the code never reach the harness. {causes[0]} {HOW_TO_READ}"]
    if causes and not arrived:
        raise InputError(
            f"Edits never reach the harness, so no run could find a gain. {' '.join(causes)} "
            f"{HOW_TO_READ}"
        )
    return [f"Some edits never reach the harness. {cause} {HOW_TO_READ}" for cause in causes]


def no_prompt_was_sent(harness: Harness, results: Sequence[ScoredRollout]) -> str | None:
    """Return a warning if models were called, and never with a prompt. Other tasks may send one."""
    trace = [event for result in results for event in result.rollout.trace]
    if not (harness.agents and any("call" in event for event in trace)):
        return None
    if any(invoked(name, trace) for name in harness.agents):
        return None
    return (
        f"No model call in {count(len(results), 'validation task')} held a prompt in "
        f"harness.agents, so edits to them may never show. {HOW_TO_READ}"
    )


def _try_prompts(
    project: Project,
    evaluator: Evaluator,
    harness: Harness,
    baseline: str,
    results: Sequence[ScoredRollout],
) -> tuple[bool, set[str]]:
    """Return whether any changed prompt reached a model, and the agents whose old text did."""
    sent = [name for name in harness.agents if any(invoked(name, r.rollout.trace) for r in results)]
    marked, pieces = _with_marks(harness) if sent else (harness, {})
    waiting, stale, tried = pieces.keys() & sent, set[str](), 0
    if not waiting:
        return False, stale
    snapshot, has_arrived = project.snapshots.commit(marked.tree, baseline, PROBE), False
    for result in results:
        if tried == MOST_TASKS or not any(invoked(n, result.rollout.trace) for n in waiting):
            continue
        tried += 1
        (again,) = evaluator.evaluate([Trial(snapshot, result.task, result.rollout.seed)], PROBE)
        text = normalise("\n".join(strings_sent(again.rollout.transcript)))
        given = normalise(result.task.input_text)
        for name, own in pieces.items():
            if any(normalise(_marked(piece)) in text for piece in own):
                has_arrived, waiting = True, waiting - {name}
            elif any(old in text and old not in given for old in map(normalise, own)):
                stale.add(name)
    return has_arrived, stale & waiting


def _with_marks(harness: Harness) -> tuple[Harness, dict[str, list[str]]]:
    """Return the harness with a word put into some lines of each prompt, and those lines.

    A line that is sent at all then carries the word, however the harness cuts up its prompts.
    Lines that no other file has are preferred, since another file's may be sent with good reason.
    """
    files = {p: normalise(file.data.decode(errors="replace")) for p, file in harness.tree.items()}
    marked, chosen = harness, {}
    for name, agent in harness.agents.items():
        long = {p.strip() for p in fixed_pieces(agent) if len(p.strip()) >= LEAST_CHARACTERS}
        others = "\0".join(text for path, text in files.items() if path != agent.path)
        unique = {piece for piece in long if normalise(piece) not in others}
        pieces = sorted(unique or long, key=lambda piece: (-len(piece), piece))[:MARKED_PIECES]
        text = agent.text
        for piece in pieces:
            text = text.replace(piece, _marked(piece))
        if text != agent.text:
            with suppress(InputError):  # its file cannot hold that text
                marked = load_harness(harness.config, marked.with_agent_text(name, text))
                chosen[name] = pieces
    return marked, chosen


def _marked(piece: str) -> str:
    """Return a text with the mark at the space nearest its middle, or else in the middle."""
    middle = len(piece) // 2
    spaces = (place for place, character in enumerate(piece) if character == " ")
    at = min(spaces, key=lambda place: abs(place - middle), default=middle)
    return f"{piece[:at]} {MARK}{piece[at:]}"


def _reads_code(
    project: Project,
    evaluator: Evaluator,
    harness: Harness,
    baseline: str,
    results: Sequence[ScoredRollout],
) -> bool:
    """Return whether any task goes otherwise once no editable source file can run."""
    tree = harness.tree
    for path in harness.code:
        tree = with_text(tree, path, BROKEN_CODE)
    try:
        load_harness(harness.config, tree)
    except InputError:  # the code holds prompts too, so it cannot be broken and still be loaded
        return True
    snapshot = project.snapshots.commit(tree, baseline, PROBE)
    for result in results:
        (again,) = evaluator.evaluate([Trial(snapshot, result.task, result.rollout.seed)], PROBE)
        if again.rollout.error or again.rollout.output != result.rollout.output:
            return True
    return False
