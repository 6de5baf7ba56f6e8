"""Putting a result on a branch of the user's repository, with plumbing alone.

Their working tree, index and current branch are never touched, and no hook runs.
"""

import os
import tempfile
from pathlib import Path

from sgpo.delivery.message import commit_message
from sgpo.edits.lineage import TRAILER
from sgpo.errors import InputError
from sgpo.harness.tree import LINK, File, Tree, changed_paths
from sgpo.project import Project
from sgpo.report.summary import summarise
from sgpo.store.git import GitFailed, git
from sgpo.store.history import require_finished
from sgpo.store.records import Record, Run

_STAND_IN = ("-c", "user.name=sgpo", "-c", "user.email=sgpo@localhost")


class Promotion(Record):
    run: str
    branch: str
    commit: str
    base: str
    files: list[str]
    supersedes: list[str]  # earlier branches, all of whose edits this one has
    warnings: list[str]


class _Repository:
    def __init__(self, folder: Path) -> None:
        self.top = folder
        top, self.head = (
            self.ask("rev-parse", "--show-toplevel"),
            self.ask("rev-parse", "--verify", "HEAD"),
        )
        if not (top and self.head):
            raise InputError(
                f"{folder} is not in a git repository with a commit, so there is nothing to branch "
                "from. Commit it first, or apply the patch that `sgpo diff` prints."
            )
        self.prefix, self.top = self.ask("rev-parse", "--show-prefix"), Path(top)

    def run(self, *arguments: str, stdin: bytes = b"", **env: str) -> bytes:
        return git(self.top, *arguments, stdin=stdin, user_config=True, env=env)

    def ask(self, *arguments: str) -> str:
        """Empty where git has no answer."""
        try:
            return os.fsdecode(self.run(*arguments)).rstrip("\n")
        except GitFailed:
            return ""

    def entries(self) -> dict[str, tuple[str, str]]:
        """HEAD's files under the harness: mode and blob."""
        listing = self.ask(
            "--literal-pathspecs", "ls-tree", "-r", "-z", self.head, "--", self.prefix or "."
        )
        rows = (row.split("\t", 1) for row in listing.split("\0") if row)
        return {path: (about.split()[0], about.split()[2]) for about, path in rows}

    def blob(self, path: str, file: File | None) -> str | None:
        """Stored as `git add` would, so that line endings and filters match the history's."""
        storing = ("hash-object", "-w", "--stdin", f"--path={path}")
        return self.run(*storing, stdin=file.data).decode().strip() if file else None


def promote_run(project: Project, run: Run, force: bool) -> Promotion:
    _check(run, force)
    repository = _Repository(project.config.resolve(project.config.harness.path))
    baseline, incumbent = map(project.snapshots.read, (run.baseline, run.incumbent))
    entries, paths = repository.entries(), changed_paths(baseline, incumbent)
    with tempfile.TemporaryDirectory() as scratch:
        lines = [
            _index_line(
                repository,
                repository.prefix + path,
                baseline.get(path),
                incumbent.get(path),
                entries,
                Path(scratch),
            )
            for path in paths
        ]
        index = f"{scratch}/index"
        plain = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
        repository.run(*plain, "read-tree", repository.head, GIT_INDEX_FILE=index)
        repository.run(
            *plain,
            "update-index",
            "-z",
            "--index-info",
            stdin=b"".join(lines),
            GIT_INDEX_FILE=index,
        )
        tree = repository.run(*plain, "write-tree", GIT_INDEX_FILE=index).decode().strip()
    if tree == repository.ask("rev-parse", "HEAD^{tree}"):
        raise InputError(f"Your current commit has every edit of run {run.id} already.")
    warnings = []
    if project.snapshot_baseline() != run.baseline or _is_dirty(repository, entries, baseline):
        warnings.append(
            "The gain was measured on files that differ from this branch's base: the harness had "
            "uncommitted changes, or has changed since. The branch holds only sgpo's edits."
        )
    branch, summary = f"sgpo/{run.id}", summarise(project, run)
    supersedes = branches_of(project, summary.builds_on)
    notes = [f"This supersedes {', '.join(supersedes)}."] if supersedes else []
    commit = _commit(repository, branch, tree, commit_message(summary, notes + warnings), force)
    files = [repository.prefix + path for path in paths]
    base = repository.ask("rev-parse", f"{commit}^")
    return Promotion(
        run=run.id,
        branch=branch,
        commit=commit,
        base=base,
        files=files,
        supersedes=supersedes,
        warnings=warnings,
    )


def branches_of(project: Project, runs: list[str]) -> list[str]:
    """Those that exist."""
    repository = _Repository(project.config.resolve(project.config.harness.path))
    names = (f"sgpo/{run}" for run in runs)
    return [name for name in names if repository.ask("rev-parse", "--verify", f"refs/heads/{name}")]


def _check(run: Run, force: bool) -> None:
    require_finished(run)
    if run.incumbent == run.baseline:
        raise InputError(f"Run {run.id} is unchanged, so there is nothing to promote.")
    if run.verdict != "confirmed" and not force:
        raise InputError(
            f"Run {run.id} is {run.verdict}: its gain may be noise. "
            "Let `sgpo run` build on it, or promote it anyway with --force."
        )


def _is_dirty(repository: _Repository, entries: dict[str, tuple[str, str]], baseline: Tree) -> bool:
    """Hashes the files itself: `git status` would refresh the user's index."""
    paths = [
        repository.prefix + p for p, file in baseline.items() if file.mode != LINK and "\n" not in p
    ]
    blobs = repository.run(
        "hash-object", "--stdin-paths", stdin=os.fsencode("".join(f"{p}\n" for p in paths))
    )
    return [entries.get(path, ("", ""))[1] for path in paths] != blobs.decode().split()


def _index_line(
    repository: _Repository,
    path: str,
    old: File | None,
    new: File | None,
    entries: dict[str, tuple[str, str]],
    scratch: Path,
) -> bytes:
    mode, current = entries.get(path, ("100644", None))
    base, result = repository.blob(path, old), repository.blob(path, new)
    if current not in (base, result):
        how = "differs where the run edited it" if current else "does not have it"
        conflict = InputError(
            f"Conflict in {path}: your current commit {how}. Nothing was written. "
            "Commit the version that the run started from, or run again."
        )
        if not (current and base and result):
            raise conflict
        for name, blob in (("ours", current), ("base", base), ("theirs", result)):
            (scratch / name).write_bytes(repository.run("cat-file", "blob", blob))
        try:
            merged = git(scratch, "merge-file", "--stdout", "ours", "base", "theirs")
        except GitFailed:
            raise conflict from None
        result = repository.run("hash-object", "-w", "--stdin", stdin=merged).decode().strip()
    entry = f"{mode} {result}" if result else f"0 {'0' * len(repository.head)}"
    return os.fsencode(f"{entry}\t{path}\0")


def _commit(repository: _Repository, branch: str, tree: str, message: str, force: bool) -> str:
    """Moves an existing branch only when forced, and only if it is still as sgpo wrote it."""
    ref = f"refs/heads/{branch}"
    if existing := repository.ask("rev-parse", "--verify", "--quiet", ref):
        if repository.ask("rev-parse", f"{ref}^{{tree}}") == tree:
            return existing
        ours = TRAILER + branch.removeprefix("sgpo/") in repository.ask("cat-file", "commit", ref)
        in_use = f"branch {ref}" in repository.ask("worktree", "list", "--porcelain").splitlines()
        if not (force and ours and not in_use):
            fix = "Replace it with --force" if ours and not in_use else "Rename or delete it"
            raise InputError(f"The branch {branch} exists, with other contents. {fix}.")
    identity = () if repository.ask("var", "GIT_COMMITTER_IDENT") else _STAND_IN
    writing = (*identity, "commit-tree", "--no-gpg-sign", "-p", repository.head, tree)
    commit = repository.run(*writing, stdin=message.encode()).decode().strip()
    repository.run(*identity, "update-ref", "-m", "sgpo promote", ref, commit, existing)
    return commit
