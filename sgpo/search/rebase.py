"""Applies pending edits again once the user has changed the harness. The user's text wins."""

import re
from collections import Counter
from difflib import SequenceMatcher

from sgpo.config import HarnessConfig
from sgpo.edits.checks import check_protections
from sgpo.edits.consolidation import rebase_bank
from sgpo.edits.invalid import Invalid
from sgpo.edits.lineage import REBUILT_FROM, TRAILER, Edit, edit_origins, edits_of
from sgpo.errors import InputError
from sgpo.harness.layout import load_harness
from sgpo.harness.merge import Conflict, merge
from sgpo.harness.tree import Tree, changed_paths, read_text, with_text, without
from sgpo.project import Project
from sgpo.store.git import ask_git, repository_top
from sgpo.store.records import Carried, Run

REWORDED = 0.6  # a line of the user's with this share of a line's words is their version of it
Lines = Counter[tuple[str, bytes]]


def rebase_edits(project: Project, earlier: Run, baseline: str) -> tuple[str, Carried | None]:
    """Commit an earlier run's edits on top of a new baseline.

    An edit that the user has merged is skipped. One that conflicts with their change is dropped.

    Returns:
        The new incumbent, and which edits were kept and dropped, if any were.
    """
    read, edits = project.snapshots.read, edits_of(project, earlier)
    own, versions = read(baseline), [read(earlier.baseline), *(read(e.snapshot) for e in edits)]
    merged = max(_merged_by_text(versions, own), _merged_by_history(project, earlier))
    written = _added(versions[merged], own)
    incumbent, kept, dropped = baseline, [], []
    for edit, before, after in zip(edits, versions, versions[1:], strict=False):
        try:
            if edit.number <= merged:
                _check_taken(before, after, versions[merged], own)
            elif not _is_written(_added(before, after), written) and (
                snapshot := _apply(project, edit, incumbent)
            ):
                incumbent = snapshot
                kept.append(edit.edit)
        except Conflict as conflict:
            dropped.append(f"{edit.edit} conflicts with your change to {conflict}")
        except (Invalid, InputError) as problem:
            dropped.append(f"{edit.edit} no longer fits ({problem})")
    if project.snapshots.tree_id(incumbent) == project.snapshots.tree_id(baseline):
        incumbent, kept = baseline, []
    carried = Carried(run=earlier.id, kept=kept, dropped=dropped)
    return incumbent, carried if kept or dropped else None


def rebuild_edit(project: Project, edit: Edit, onto: str) -> str:
    """Commit the same edit on another parent, and return the snapshot.

    Raises:
        Conflict: The parent has changed the same lines.
        InputError: The resulting harness does not load.
    """
    snapshots = project.snapshots
    before, after, ours = map(snapshots.read, (f"{edit.snapshot}^", edit.snapshot, onto))
    tree = with_edit(project.config.harness, before, after, ours)
    return snapshots.commit(tree, onto, f"{edit.edit}{REBUILT_FROM}{edit.origin}")


def with_edit(config: HarnessConfig, base: Tree, theirs: Tree, ours: Tree) -> Tree:
    """Return `ours` with the edit that led from `base` to `theirs`. It raises as `rebuild_edit`."""
    if (path := config.bank_path) and path in changed_paths(base, theirs):
        bank = rebase_bank(
            *(read_text(tree, path) if path in tree else "" for tree in (base, ours, theirs))
        )
        base, ours, theirs = without(base, path), with_text(ours, path, bank), without(theirs, path)
    tree = merge(base, ours, theirs)
    load_harness(config, tree)
    return tree


def _merged_by_text(versions: list[Tree], own: Tree) -> int:
    """Return how many edits the user has merged, going by their text.

    That is up to the version that is closest to theirs, or to the last edit that they hold whole.
    """
    touched = {path for version in versions for path in changed_paths(versions[0], version)}
    closest = min(range(len(versions)), key=lambda n: (_distance(versions[n], own, touched), -n))
    new, steps = _added(versions[0], own), enumerate(map(_added, versions, versions[1:]), 1)
    return max([closest, *(number for number, added in steps if added and added <= new)])


def _merged_by_history(project: Project, earlier: Run) -> int:
    """Return how many edits the user has merged, going by the trailers in their git log."""
    config, pending = project.config, edit_origins(project, earlier)
    search = ("log", "--max-count=50", "--format=%B", f"--grep={TRAILER}")
    folder = config.resolve(config.harness.path) / project.edited_folder
    if not (repository_top(folder) and ask_git(folder, "rev-parse", "--verify", "--quiet", "HEAD")):
        return 0
    names = re.findall(rf"{TRAILER}(\S+)", ask_git(folder, *search) or "")
    runs = (run for name in names for run in project.database.find(Run, id=name))
    lasts = (last for run in runs for last in edit_origins(project, run)[-1:])
    return max((pending.index(last) + 1 for last in lasts if last in pending), default=0)


def _apply(project: Project, edit: Edit, onto: str) -> str | None:
    """Commit the edit on `onto`, and return the snapshot, or None if it changes nothing there."""
    parent, child = (
        project.harness(onto),
        project.harness(snapshot := rebuild_edit(project, edit, onto)),
    )
    check_protections(parent, child)
    return snapshot if child.tree != parent.tree else None


def _check_taken(before: Tree, after: Tree, source: Tree, own: Tree) -> None:
    """Raise `Conflict` if the user merged an edit, and then changed it or took it out."""
    for path in changed_paths(before, after):
        if own.get(path) != source.get(path):
            old, mine, new = ({path: t[path]} if path in t else {} for t in (before, own, after))
            merge(old, mine, new)
            if (_added(old, new) & _lines(source, [path])) - _lines(mine, [path]):
                raise Conflict(path)


def _is_written(added: Lines, written: Lines) -> bool:
    """Return whether the user has written the edit's lines. A rewording raises `Conflict`."""
    if not added or added <= written:
        return bool(added)
    for path, line in added - written:
        words = set(line.lower().split())
        theirs = (set(other.lower().split()) for place, other in written if place == path)
        if any(len(words & other) >= REWORDED * len(words) > 1 for other in theirs):
            raise Conflict(path)
    return False


def _lines(tree: Tree, paths: list[str]) -> Lines:
    rows = ((p, line.strip()) for p in paths if p in tree for line in tree[p].data.splitlines())
    return Counter(row for row in rows if row[1])


def _added(before: Tree, after: Tree) -> Lines:
    paths = changed_paths(before, after)
    return _lines(after, paths) - _lines(before, paths)


def _distance(one: Tree, other: Tree, paths: set[str]) -> int:
    """Return the number of lines that differ, where one that has moved counts too."""
    distance = 0
    for path in paths:
        old, new = (tree[path].data.splitlines() if path in tree else [] for tree in (one, other))
        same = sum(block.size for block in SequenceMatcher(None, old, new).get_matching_blocks())
        distance += len(old) + len(new) - 2 * same
    return distance
