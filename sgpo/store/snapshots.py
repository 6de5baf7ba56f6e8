"""Snapshots: commits in a bare repository of sgpo's own."""

import hashlib
import io
import os
import re
import secrets
import threading
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from sgpo.common.retry import OutageRetry
from sgpo.common.seeds import digest
from sgpo.errors import InputError, full_disk_as_outage
from sgpo.harness.tree import File, Tree, changed_paths
from sgpo.store.git import GitFailed, git
from sgpo.store.shared_snapshots import Commit, FileChange, SharedSnapshots


class MissingSnapshot(InputError):
    """A snapshot is neither in this machine's repository nor in the database."""


class Snapshots:
    """A repository of harness versions, which threads and processes may share.

    `read`, `diff`, `chain` and `tree_id` are cached forms of the methods with a leading underscore.

    Args:
        folder: The bare repository, which is created if it is missing.
        owner: Names the project. Projects may share a repository, and each prunes only its own
            refs.
        wait_seconds: How long a commit waits for room on a full disk.

    Attributes:
        shared: The database's copy, if other machines may use the store. Each new snapshot goes
            there, and one that is missing here is fetched when it is first asked for.
    """

    def __init__(self, folder: Path, owner: str = "", wait_seconds: float = 0) -> None:
        self.folder, self._refs = folder, f"refs/owners/{digest(owner)[:16]}"
        self.shared: SharedSnapshots | None = None
        self._retry = OutageRetry(wait_seconds)
        self.read = lru_cache(maxsize=16)(self._read)
        self.diff = lru_cache(maxsize=16)(self._diff)
        self.chain = lru_cache(maxsize=64)(self._chain)
        self.tree_id = lru_cache(maxsize=1024)(self._tree_id)
        self._threads, self._processes = threading.RLock(), FileLock(folder / "sgpo-write.lock")
        folder.mkdir(parents=True, exist_ok=True)
        identity = folder / "sgpo-id"
        if not identity.exists():
            with self.write_lock():
                self._create(identity)
        self.id = identity.read_text().strip()

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """Keep every other thread and process from writing to the repository."""
        with self._threads, self._processes:
            yield

    def commit(self, tree: Tree, parent: str | None, message: str) -> str:
        """Store a tree, and return its snapshot's id. The same arguments always give the same id.

        Raises:
            DiskFull: The disk stayed full.
        """
        before = self.read(parent) if parent else {}
        changed = changed_paths(before, tree)
        script = [_header(parent, message.encode(errors="replace"))]
        script += [b"D %s\n" % _quoted(path) for path in changed if path not in tree]
        for path in filter(tree.__contains__, changed):
            script += [b"M %o inline %s\n" % (tree[path].mode, _quoted(path))]
            script += [_data(tree[path].data)]
        snapshot = self._import(b"".join(script))
        self._share(snapshot)
        return snapshot

    def share_all(self, snapshots: Iterable[str]) -> None:
        """Copy to the database those of these snapshots that are here and not there."""
        for snapshot in self._present(snapshots):
            self._share(snapshot)

    def unreachable_refs(self, wanted: Set[str]) -> list[str]:
        """Return the owner's refs to commits that are not wanted, and lead to none that is."""
        listing = self._git("for-each-ref", "--format=%(refname) %(objectname)", self._refs)
        commits = dict(line.split() for line in listing.decode().splitlines())
        ends = "".join([*(f"{c}\n" for c in commits.values()), *(f"^{c}\n" for c in wanted)])
        loose = self._git("rev-list", "--ignore-missing", "--stdin", stdin=ends.encode())
        unreached = set(loose.decode().split())
        return [ref for ref, commit in commits.items() if commit in unreached]

    def drop(self, refs: Iterable[str]) -> None:
        """Delete refs and their commits, and pack the rest. The caller must hold `write_lock`."""
        for litter in ("packed-refs.lock", "refs/**/*.lock", "fast_import_crash_*"):
            for file in self.folder.glob(litter):
                file.unlink()
        self._git("update-ref", "--stdin", stdin="".join(f"delete {r}\n" for r in refs).encode())
        unserved = ("-c", "repack.updateServerInfo=false", "-c", "repack.writeBitmaps=false")
        self._git(*unserved, "gc", "--quiet", "--force", "--prune=now")

    def patch(self, before: str, after: str) -> bytes:
        """Return the diff without git's headers, which tie its paths to the top of a repository.

        With them, `git apply` in a harness that is a subfolder would skip every file in silence.
        """
        headers = rb"(?m)^(?:diff --git|index|(?:new|deleted) file mode) .*\n"
        return re.sub(headers, b"", self.diff(before, after))

    def _chain(self, before: str, after: str) -> list[tuple[str, str]]:
        """Return the commits that lead from one to the other, oldest first, with messages."""
        listing = ("log", "-z", "--reverse", "--format=%H %B", f"{before}..{after}")
        log = self._git_on([before, after], *listing).decode()
        return [entry.partition(" ")[::2] for entry in log.split("\0") if entry]

    def resolve(self, name: str) -> str | None:
        """Return a snapshot's full id from a start of it, if there is such a snapshot."""
        asking = ("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        try:
            found = self._git_on([name], *asking)
        except (GitFailed, MissingSnapshot):
            return None
        return found.decode().strip()

    def by_tree(self) -> dict[str, str]:
        """Return a snapshot for the hash of each set of files."""
        listing = self._git("log", "--all", "--format=%T %H").decode()
        elsewhere = self.shared.by_tree() if self.shared else {}
        return elsewhere | dict(line.split() for line in listing.splitlines())

    def _create(self, identity: Path) -> None:
        """Create the repository. Its id comes last, so a kill leaves none that looks complete."""
        if not identity.exists():
            git(self.folder, "init", "--quiet", "--bare", "--template=", ".")
            (draft := identity.with_suffix(".new")).write_text(secrets.token_hex(8))
            draft.rename(identity)

    def _diff(self, before: str, after: str) -> bytes:
        """Return git's own diff between two snapshots."""
        return self._git_on(
            [before, after], "diff-tree", "-p", "--text", "--no-renames", before, after
        )

    def _tree_id(self, snapshot: str) -> str:
        """Return the hash of a snapshot's files, which is the same whatever its history."""
        return self._git_on([snapshot], "rev-parse", f"{snapshot}^{{tree}}").decode().strip()

    def _read(self, snapshot: str) -> Tree:
        """Return a snapshot's files."""
        listing = self._git_on([snapshot], "ls-tree", "-r", "-z", snapshot).split(b"\0")[:-1]
        entries = [entry.split(b"\t", 1) for entry in listing]
        contents = self._read_blobs([about.split()[2].decode() for about, _ in entries])
        return {
            os.fsdecode(path): File(content, int(about.split()[0], 8))
            for (about, path), content in zip(entries, contents, strict=True)
        }

    def _read_blobs(self, blobs: list[str]) -> list[bytes]:
        stream = io.BytesIO(self._git("cat-file", "--batch", stdin=_lines(blobs)))
        return [stream.read(int(stream.readline().split()[2]) + 1)[:-1] for _ in blobs]

    def _import(self, body: bytes, blobs: bytes = b"") -> str:
        """Write one commit, given in the language of `git fast-import`, and return its id."""
        ref = f"{self._refs}/{hashlib.sha256(body).hexdigest()}"
        stream = blobs + f"commit {ref}\nmark :1\n".encode() + body + b"\nget-mark :1\n"

        def write() -> bytes:
            with full_disk_as_outage(), self.write_lock():
                (self.folder / f"{ref}.lock").unlink(missing_ok=True)  # that of a killed git
                return self._git("fast-import", "--quiet", "--force", stdin=stream)

        return self._retry.call(write).decode().strip()

    def _share(self, snapshot: str | None) -> None:
        """Copy a snapshot to the database, after any of its ancestors that are not there."""
        commits = []
        while self.shared and snapshot and not self.shared.has(snapshot):
            commits.append(self._describe(snapshot))
            snapshot = commits[-1].parent
        while self.shared and commits:
            self.shared.add(commits.pop(), self._read_blobs)

    def _describe(self, snapshot: str) -> Commit:
        head, _, message = self._git("cat-file", "commit", snapshot).partition(b"\n\n")
        tree, parent = head.split()[1].decode(), re.search(r"(?m)^parent (\w+)", head.decode())
        listing = ("diff-tree", "-r", "-z", "--root", "--no-renames", "--no-commit-id", snapshot)
        rows = re.findall(rb":\d+ (\d+) \w+ (\w+) \w\0([^\0]+)\0", self._git(*listing))
        changes = [FileChange(int(mode, 8), blob.decode(), path) for mode, blob, path in rows]
        return Commit(snapshot, tree, parent[1] if parent else None, message, changes)

    def _fetch(self, start: str) -> None:
        """Make sure that the snapshot whose id starts so is here, with its ancestors."""
        commits: list[Commit] = []
        wanted: str | None = start
        while wanted and not self._present([wanted]):
            if not (commit := self.shared and self.shared.find(wanted)):
                raise MissingSnapshot(
                    f"The snapshot {wanted[:8]} is not in {self.folder}, nor in the database. If "
                    "another machine made it with an older sgpo, run `sgpo runs` there once with "
                    "this version. Otherwise restore that folder, or correct store.snapshots."
                )
            commits.append(commit)
            wanted = commit.parent
        while self.shared and commits:
            commit = commits.pop()
            contents = self.shared.contents(commit.blobs - self._present(commit.blobs))
            script = [_header(commit.parent, commit.message)]
            for mode, blob, path in sorted(commit.changes):  # deletions come first
                change = b"M %o %s" % (mode, blob.encode()) if mode else b"D"
                script.append(b"%s %s\n" % (change, _quoted(path)))
            self._import(b"".join(script), b"".join(b"blob\n" + _data(c) for c in contents))

    def _present(self, objects: Iterable[str]) -> set[str]:
        listing = self._git("cat-file", "--batch-check=%(objectname)", stdin=_lines(objects))
        return {line for line in listing.decode().splitlines() if " " not in line}

    def _git_on(self, snapshots: Iterable[str], *arguments: str) -> bytes:
        """Run a git command, and again with these snapshots fetched if it fails."""
        try:
            return self._git(*arguments)
        except GitFailed:
            for name in snapshots:
                if start := re.fullmatch(r"([0-9a-f]{4,40})(?:[~^].*)?", name):
                    self._fetch(start[1])
        return self._git(*arguments)

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(self.folder, "--git-dir=.", *arguments, stdin=stdin)


def _header(parent: str | None, message: bytes) -> bytes:
    start = f"from {parent}\n".encode() if parent else b""
    return b"committer sgpo <> 0 +0000\n" + _data(message) + start


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _quoted(path: str | bytes) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
