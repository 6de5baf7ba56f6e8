"""Snapshots: commits in a bare repository of sgpo's own."""

import hashlib
import io
import os
import re
import secrets
import threading
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from sgpo.errors import InputError
from sgpo.harness.tree import File, Tree, changed_paths
from sgpo.store.git import GitFailed, git


class Snapshots:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.read = lru_cache(maxsize=16)(self._read)
        self.diff = lru_cache(maxsize=16)(self._diff)
        self._writing = threading.Lock()  # git refuses two writers to one ref
        self.tree_id = lru_cache(maxsize=1024)(self._tree_id)
        folder.mkdir(parents=True, exist_ok=True)
        identity = folder / "sgpo-id"
        with FileLock(folder / "sgpo-init.lock"):
            if not identity.exists():
                git(folder, "init", "--quiet", "--bare", "--template=", ".")
                identity.write_text(secrets.token_hex(8))
        self.id = identity.read_text().strip()

    def commit(self, tree: Tree, parent: str | None, message: str) -> str:
        """The same tree, parent and message always give the same commit."""
        before = self.read(parent) if parent else {}
        script = [b"committer sgpo <> 0 +0000\n", _data(message.encode(errors="replace"))]
        script += [f"from {parent}\n".encode()] if parent else []
        changed = changed_paths(before, tree)
        script += [b"D %s\n" % _quoted(path) for path in changed if path not in tree]
        for path in filter(tree.__contains__, changed):
            script += [b"M %o inline %s\n" % (tree[path].mode, _quoted(path))]
            script += [_data(tree[path].data)]
        body = b"".join(script)
        head = f"commit refs/snapshots/{hashlib.sha256(body).hexdigest()}\nmark :1\n".encode()
        stream = head + body + b"\nget-mark :1\n"
        with self._writing:
            return self._git("fast-import", "--quiet", "--force", stdin=stream).decode().strip()

    def patch(self, before: str, after: str) -> bytes:
        """The diff without git's own headers, which tie its paths to the top of a repository.

        With them, `git apply` in a harness that is a subfolder would skip every file in silence.
        """
        headers = rb"(?m)^(?:diff --git|index|(?:new|deleted) file mode) .*\n"
        return re.sub(headers, b"", self.diff(before, after))

    def chain(self, before: str, after: str) -> list[tuple[str, str]]:
        """The commits that lead from one to the other, oldest first, each with its message."""
        log = self._git("log", "-z", "--reverse", "--format=%H %B", f"{before}..{after}").decode()
        return [(entry[:40], entry[41:]) for entry in log.split("\0") if entry]

    def resolve(self, name: str) -> str:
        try:
            found = self._git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except GitFailed:
            raise InputError(
                f"There is no snapshot {name!r}. `sgpo show --json` lists a run's snapshots."
            ) from None
        return found.decode().strip()

    def _diff(self, before: str, after: str) -> bytes:
        return self._git("diff-tree", "-p", "--text", "--no-renames", before, after)

    def _tree_id(self, snapshot: str) -> str:
        return self._git("rev-parse", f"{snapshot}^{{tree}}").decode().strip()

    def _read(self, snapshot: str) -> Tree:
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
