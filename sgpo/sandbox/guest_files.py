"""The guest's work on disk: writing a copy, reading it back, and leaving nothing behind."""

import os
import stat

from sgpo.harness.tree import EXECUTABLE, LINK, REGULAR
from sgpo.sandbox.wire import Files


def write_files(files: Files, root: str) -> None:
    """Create the files and links under `root`, with any folders that they need."""
    for path, mode, content in files:
        file = os.path.join(root, path)
        os.makedirs(os.path.dirname(file), exist_ok=True)
        if mode == LINK:
            os.symlink(content, file)
        else:
            with open(os.open(file, os.O_WRONLY | os.O_CREAT, mode & 0o777), "wb") as written:
                written.write(content)


def collect(root: str, limit_bytes: int) -> Files:
    """Yield the files under `root`. Links are read, never followed.

    Raises:
        OverflowError: They hold more than `limit_bytes`.
    """
    if os.path.islink(root):
        return
    for folder, folders, names in os.walk(root):
        for file in (os.path.join(folder, name) for name in folders + names):
            about = os.lstat(file)
            if stat.S_ISLNK(about.st_mode):
                yield os.path.relpath(file, root), LINK, os.fsencode(os.readlink(file))
            elif stat.S_ISREG(about.st_mode):
                limit_bytes -= about.st_size + len(file)
                if limit_bytes < 0:
                    raise OverflowError
                mode = EXECUTABLE if about.st_mode & 0o100 else REGULAR
                yield os.path.relpath(file, root), mode, read_start(file, about.st_size)


def read_start(file: str, size: int) -> bytes:
    """Return a file's first bytes, or none unless it is regular: a job may have left a pipe."""
    try:
        with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as opened:
            return opened.read(size) if stat.S_ISREG(os.fstat(opened.fileno()).st_mode) else b""
    except OSError:
        return b""


def delete(path: str) -> None:
    """Delete a file, a link or a whole folder, whatever permissions a job gave it."""
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    for name in os.listdir(path):
        delete(f"{path}/{name}")
    os.rmdir(path)
