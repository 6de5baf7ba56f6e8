"""The static checks, cheapest first, on the real difference between two trees."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from unidiff.patch import PatchSet

from sgpo.common.text import count
from sgpo.config import ChecksConfig
from sgpo.edits.change import Change, compare
from sgpo.edits.invalid import Invalid
from sgpo.edits.safety import check_safety
from sgpo.errors import InputError
from sgpo.harness.bank import MOST_ENTRIES, parse_bank
from sgpo.harness.code.structure import syntax_error
from sgpo.harness.formats.detect import is_prompt_file
from sgpo.harness.layout import Harness, load_harness
from sgpo.harness.tree import LINK, REGULAR, Tree, changed_paths
from sgpo.store.records import Objection, Request
from sgpo.tasks.task import Task

LEAST_GROWTH_CHARACTERS = 12_000


@dataclass(frozen=True)
class PatchRules:
    """What every patch of a run is checked against."""

    limits: ChecksConfig
    baseline_characters: int
    exact_targets: bool  # a patch must change all of its request's targets, and nothing else
    visible_tasks: Sequence[Task]  # those that proposers see, and may quote as examples
    held_out_tasks: Sequence[Task]
    objections: Sequence[Objection] = ()
    baseline_code_characters: int = 0

    @property
    def growth_characters(self) -> int:
        """By how much the prompts may outgrow the baseline's."""
        return growth_limit(self.limits, self.baseline_characters)


def growth_limit(limits: ChecksConfig, baseline_characters: int) -> int:
    """Return the characters that all prompts together may gain since the baseline."""
    usual = max(baseline_characters, LEAST_GROWTH_CHARACTERS)
    return usual if limits.growth_characters is None else limits.growth_characters


def check_patch(
    parent: Harness, tree: Tree, diff: bytes, request: Request, level: int, rules: PatchRules
) -> Request:
    """Run every static check on a candidate.

    Args:
        parent: The harness that was edited.
        tree: The candidate's files.
        diff: Git's diff between the two.
        request: What the proposer was asked for.
        level: The round's permission level, from 1 to 3.
        rules: The run's limits.

    Returns:
        The request; or, for a free edit, the request that the edit amounts to.

    Raises:
        Invalid: A check failed. Its fault says which.
    """
    _check_files(parent, tree, level)
    try:
        change = compare(parent, load_harness(parent.config, tree))
    except InputError as error:
        raise Invalid("execution", f"the harness does not load. {error}") from None
    _check_code(change)
    if not change.targets:
        check_safety(change, (), ())  # code may have changed around an agent's text
        raise Invalid(
            "no change", "no agent's text, no routing and no code differs from the parent's"
        )
    _check_level(change, level)
    request = request if request.operation else change.as_request()
    if rules.exact_targets:
        _check_targets(change, request)
    _check_size(change, diff, rules)
    _check_growth(change, rules)
    _check_bank(change)
    quotable = rules.visible_tasks if request.operation == "add_examples" else ()
    check_safety(change, [*rules.visible_tasks, *rules.held_out_tasks], quotable)
    for objection in rules.objections:
        if change.repeats(objection):
            raise Invalid("already tried", f"a reviewer refused this text: {objection.reason}")
    return request


def check_protections(parent: Harness, child: Harness) -> None:
    """Raise `Invalid` if a patch changes anything that is protected or not editable.

    This is for a patch that passed `check_patch` once, and now meets files and settings that the
    user has changed.
    """
    _check_files(parent, child.tree, level=3)
    check_safety(compare(parent, child), (), ())


def check_paths_inside(tree: Tree) -> None:
    """Raise `Invalid` for a path that leaves the harness's folder, or enters `.git`.

    This must come before the tree is committed, since git cannot store such paths.
    """
    for path in tree:
        if any(part.lower() in ("", ".", "..", ".git") for part in path.split("/")) or "\0" in path:
            raise Invalid("path", f"{path!r} is not a file inside the harness folder")


def _check_files(parent: Harness, tree: Tree, level: int) -> None:
    agent_files = {agent.path for agent in parent.agents.values()}
    for path in changed_paths(parent.tree, tree):
        before, after = parent.tree.get(path), tree.get(path)
        if after and after.mode == LINK:
            raise Invalid("path", f"{path} would be a link")
        if after and after.mode != (before.mode if before else REGULAR):
            raise Invalid("path", f"the mode of {path} changed")
        if path in parent.code or path == parent.config.bank_path:
            if not after:
                raise Invalid("path", f"{path} may be edited, and not deleted")
            continue
        is_agent = path in agent_files if before else parent.may_add(path)
        if not is_agent and path != parent.routing_path:
            raise Invalid("path", f"{path} is not editable")
        if not after and is_agent and not is_prompt_file(path):
            raise Invalid("path", f"{path} holds more than an agent, and cannot be deleted")
        if level < 3 and not (is_agent and before and after):
            raise Invalid("path", f"adding, removing or rerouting ({path}) needs level 3")


def _check_code(change: Change) -> None:
    before, after = change.parent.code, change.child.code
    if lost := before.keys() - after.keys():
        raise Invalid("safety", f"{min(lost)} would no longer be text")
    for path in change.code:
        # The sandbox's Python may be newer than this one, and then the parent fails too.
        if (error := syntax_error(path, after[path])) and not syntax_error(path, before[path]):
            raise Invalid("execution", error)


def _check_level(change: Change, level: int) -> None:
    designated = change.parent.designated
    others = [
        t.name for t in change.targets if t.name not in (designated, change.bank, *change.code)
    ]
    if level == 1 and others:
        raise Invalid("path", f"level 1 allows only {designated}, and {others[0]} changed")
    if level < 3 and (change.added or change.removed):
        raise Invalid("path", "adding or removing an agent needs level 3")


def _check_targets(change: Change, request: Request) -> None:
    changed, wanted = {target.name for target in change.targets}, set(request.names)
    if extra := sorted(changed - wanted):
        raise Invalid("targets", f"{', '.join(extra)} changed, outside the request")
    if missed := sorted(wanted - changed):
        raise Invalid("targets", f"{', '.join(missed)} did not change")
    for operation, agents in (("add_agent", change.added), ("remove_agent", change.removed)):
        expected = request.names[:1] if request.operation == operation else []
        if [agent.name for agent in agents] != expected:
            raise Invalid("targets", f"the set of agents is not what {request} asks for")


def _check_size(change: Change, diff: bytes, rules: PatchRules) -> None:
    # Git ends a line at a line feed alone, and so must this.
    lines = diff.decode(errors="replace").replace("\r", " ").split("\n")
    hunks = [hunk for file in PatchSet(f"{line}\n" for line in lines[:-1]) for hunk in file]
    changed = sum(hunk.added + hunk.removed for hunk in hunks)
    most_lines, most_characters = rules.limits.of_a_patch(bool(change.code))
    if changed > most_lines:
        raise Invalid("size", f"{changed} lines changed, of {most_lines} allowed")
    added = sum(
        _new_characters(
            "".join(line.value for line in hunk if line.is_removed),
            "".join(line.value for line in hunk if line.is_added),
        )
        for hunk in hunks
    )
    if added > most_characters:
        raise Invalid("size", f"{count(added, 'character')} added, of {most_characters:,} allowed")


def _check_growth(change: Change, rules: PatchRules) -> None:
    parent, child = change.parent, change.child
    code = rules.baseline_code_characters, rules.limits.code_growth_characters
    prompts = rules.baseline_characters, rules.growth_characters
    for what, before, after, (baseline, allowed) in (
        ("prompts", parent.characters, child.characters, prompts),
        ("code", parent.code_characters, child.code_characters, code),
    ):
        if after - baseline > allowed and after > before:
            raise Invalid(
                "size",
                f"the {what} would have grown by {count(after - baseline, 'character')} since the "
                f"baseline, of {allowed:,} allowed",
            )


def _check_bank(change: Change) -> None:
    before, after = parse_bank(change.parent.bank), parse_bank(change.child.bank)
    for category, entries in after.items():
        if len(entries) > max(MOST_ENTRIES, len(before.get(category, ()))):
            raise Invalid(
                "size", f"{category} would have {len(entries)} entries, of {MOST_ENTRIES} allowed"
            )


def _new_characters(removed: str, added: str) -> int:
    """Count what a hunk adds, so that one new word in a very long line counts as one word."""
    start = len(os.path.commonprefix([removed, added]))
    end = len(os.path.commonprefix([removed[start:][::-1], added[start:][::-1]]))
    return len(added) - start - end
