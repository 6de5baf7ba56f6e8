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


class Snapshots:
    """A repository of harness versions, which threads and processes may share.

    `read`, `diff`, `chain` and `tree_id` are cached forms of the methods with a leading underscore.

    Args:
        folder: The bare repository, which is created if it is missing.
        owner: Names the project. Projects may share a repository, and each prunes only its own
            refs.
        wait_seconds: How long a commit waits for room on a full disk.
    """

    def __init__(self, folder: Path, owner: str = "", wait_seconds: float = 0) -> None:
        self.folder, self._refs = folder, f"refs/owners/{digest(owner)[:16]}"
        self._retry = OutageRetry(wait_seconds)
        self.read = lru_cache(maxsize=16)(self._read)
        self.diff = lru_cache(maxsize=16)(self._diff)
        self.chain = lru_cache(maxsize=64)(self._chain)
        self.tree_id = lru_cache(maxsize=1024)(self._tree_id)
        self._threads, self._processes = threading.Lock(), FileLock(folder / "sgpo-write.lock")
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
        script = [b"committer sgpo <> 0 +0000\n", _data(message.encode(errors="replace"))]
        script += [f"from {parent}\n".encode()] if parent else []
        changed = changed_paths(before, tree)
        script += [b"D %s\n" % _quoted(path) for path in changed if path not in tree]
        for path in filter(tree.__contains__, changed):
            script += [b"M %o inline %s\n" % (tree[path].mode, _quoted(path))]
            script += [_data(tree[path].data)]
        body = b"".join(script)
        ref = f"{self._refs}/{hashlib.sha256(body).hexdigest()}"
        stream = f"commit {ref}\nmark :1\n".encode() + body + b"\nget-mark :1\n"

        def write() -> bytes:
            with full_disk_as_outage(), self.write_lock():
                (self.folder / f"{ref}.lock").unlink(missing_ok=True)  # that of a killed git
                return self._git("fast-import", "--quiet", "--force", stdin=stream)

        return self._retry.call(write).decode().strip()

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
        log = self._git("log", "-z", "--reverse", "--format=%H %B", f"{before}..{after}").decode()
        return [entry.partition(" ")[::2] for entry in log.split("\0") if entry]

    def resolve(self, name: str) -> str:
        """Return a snapshot's full id from a start of it, or raise `InputError`."""
        try:
            found = self._git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except GitFailed:
            raise InputError(
                f"There is no snapshot {name!r}. `sgpo show --json` lists a run's snapshots."
            ) from None
        return found.decode().strip()

    def _create(self, identity: Path) -> None:
        """Create the repository. Its id comes last, so a kill leaves none that looks complete."""
        if not identity.exists():
            git(self.folder, "init", "--quiet", "--bare", "--template=", ".")
            (draft := identity.with_suffix(".new")).write_text(secrets.token_hex(8))
            draft.rename(identity)

    def _diff(self, before: str, after: str) -> bytes:
        """Return git's own diff between two snapshots."""
        return self._git("diff-tree", "-p", "--text", "--no-renames", before, after)

    def _tree_id(self, snapshot: str) -> str:
        """Return the hash of a snapshot's files, which is the same whatever its history."""
        return self._git("rev-parse", f"{snapshot}^{{tree}}").decode().strip()

    def _read(self, snapshot: str) -> Tree:
        """Return a snapshot's files."""
        listing = self._git("ls-tree", "-r", "-z", snapshot).split(b"\0")[:-1]
        entries = [entry.split(b"\t", 1) for entry in listing]
        wanted = b"".join(about.split()[2] + b"\n" for about, _ in entries)
        blobs = io.BytesIO(self._git("cat-file", "--batch", stdin=wanted))
        tree = {}
        for about, path in entries:
            size = int(blobs.readline().split()[2])
            tree[os.fsdecode(path)] = File(blobs.read(size + 1)[:-1], int(about.split()[0], 8))
        return tree

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(self.folder, "--git-dir=.", *arguments, stdin=stdin)


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
