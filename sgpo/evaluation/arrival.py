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
    calling = [result for result in finished if any("call" in e for e in result.rollout.trace)]
    arrived, stale = _try_prompts(project, evaluator, harness, baseline, calling)
    causes = []
    if stale:
        paths = join_with_and(sorted({harness.agents[name].path for name in stale}))
        causes.append(f"sgpo changed {paths}, and the model was still sent the old text.")
    if whole and harness.code and finished and not arrived:
        arrived = _reads_code(project, evaluator, harness, baseline, finished)
        if not arrived:
            causes.append(
                f"sgpo broke {join_with_and(list(harness.code))}, and the harness gave the same "
                f"outputs on all {count(len(finished), 'task')}."
            )
    # A prompt that no call held may yet be read, or be sent for other tasks.
    if causes and not arrived and (stale or not harness.agents):
        raise InputError(
            f"Edits never reach the harness, so no run could find a gain. {' '.join(causes)} "
            f"{HOW_TO_READ}"
        )
    if whole and calling and harness.agents and not arrived:
        tried = count(len(calling), "validation task")
        causes.append(f"No model call in {tried} held a prompt in harness.agents.")
    return (
        [f"Some edits may never reach the harness. {' '.join(causes)} {HOW_TO_READ}"]
        if causes
        else []
    )


def _try_prompts(
    project: Project,
    evaluator: Evaluator,
    harness: Harness,
    baseline: str,
    results: Sequence[ScoredRollout],
) -> tuple[bool, set[str]]:
    """Return whether edits to any prompt seem to arrive, and the agents sent with old text."""
    sent = {name for name in harness.agents if any(invoked(name, r.rollout.trace) for r in results)}
    marked, pieces = _with_marks(harness) if results else (harness, {})
    # A trace does not name a prompt of which only a small part is sent.
    waiting, stale, tried = pieces.keys() & (sent or pieces), set[str](), 0
    if not waiting:
        return bool(sent), stale
    snapshot, has_arrived = project.snapshots.commit(marked.tree, baseline, PROBE), False
    for result in results:
        is_due = any(invoked(n, result.rollout.trace) for n in waiting) if sent else not has_arrived
        if tried == MOST_TASKS or not is_due:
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
    stale &= waiting & sent
    return has_arrived or (bool(sent) and not stale), stale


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
