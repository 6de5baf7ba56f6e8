"""All that a job can write to, put back after each job at the cost of what the job changed."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sgpo.sandbox import guest_files
from sgpo.sandbox.guest_watch import Watcher

FOLDER = stat.S_IFDIR | 0o755
Stamp = tuple[int, ...]


class Entry(NamedTuple):
    """What belongs at a path. A link's content is its target."""

    mode: int
    content: bytes = b""


class Disk:
    """Some folders, and what they should hold.

    Args:
        tops: The folders, which should hold nothing but what is `put` there.
        confined: Whether jobs are confined to them. Each file is then watched itself, since a
            folder's watch misses a write through a hard link.
    """

    def __init__(self, tops: Sequence[str], confined: bool) -> None:
        self._tops, self._watch_files = tops, confined
        self._wanted = {top: Entry(os.lstat(top).st_mode) for top in tops}
        self._names: dict[str, set[str]] = {}  # of what each folder should hold
        self._stamps: dict[str, Stamp] = {}
        self._stale = set(tops)
        self._before_adoption: dict[str, Entry | None] = {}
        self._watcher = Watcher()

    def put(self, path: str, entry: Entry) -> None:
        """Want an entry at a path, with the folders above it, from the next `restore` on."""
        folder, name = os.path.split(path)
        if folder not in self._wanted:
            self.put(folder, Entry(FOLDER))
        self._wanted[path] = entry
        self._names.setdefault(folder, set()).add(name)
        self._stamps.pop(path, None)
        self._stale.add(path)

    def remove(self, path: str, within: str) -> None:
        """Want nothing at a path, nor the folders below `within` that this leaves empty."""
        folder, name = os.path.split(path)
        self._wanted.pop(path, None)
        self._stamps.pop(path, None)
        self._names[folder].discard(name)
        self._stale.add(path)
        if folder.startswith(f"{within}/") and not self._names[folder]:
            self.remove(folder, within)

    def adopt(self, apart_from: str) -> None:
        """Want the files as they are now, outside one folder, until `disown` is called."""
        for path, about in self._differences():
            if f"{path}/".startswith(f"{apart_from}/"):
                self._stale.add(path)
                continue
            self._before_adoption.setdefault(path, self._wanted.get(path))
            if about:
                self.put(path, Entry(about.st_mode, _content(path, about)))
                self._note(path)
            else:
                self.remove(path, os.path.dirname(path))

    def disown(self) -> None:
        """Want again what was wanted before `adopt`."""
        for path, entry in self._before_adoption.items():
            if entry:
                self.put(path, entry)
            else:
                self.remove(path, os.path.dirname(path))
        self._before_adoption = {}

    def restore(self) -> dict[str, bool]:
        """Make the disk what is wanted.

        Returns:
            Each path that differed, and whether a process that has it open still has the right
            file. That is so unless a wanted file had to be made anew.
        """
        self._stale.update(filter(self._changed_unseen, self._before_adoption))
        changes = {path: self._restore(path, about) for path, about in self._differences()}
        self._watcher.touched()  # by this very work
        return changes

    def _changed_unseen(self, path: str) -> bool:
        """Find a write through memory that was mapped at the start, which raises no event."""
        entry = self._wanted.get(path)
        if not entry or not stat.S_ISREG(entry.mode) or path.endswith(".pyc"):
            return False
        if changed := guest_files.read_start(path, len(entry.content)) != entry.content:
            self._stamps.pop(path, None)
        return changed

    def _differences(self) -> Iterator[tuple[str, os.stat_result | None]]:
        """Yield each path that is not as wanted, with what is there, and a folder before its files.

        The caller settles each before it asks for the next.
        """
        touched, stale, self._stale = self._watcher.touched(), self._stale, set()
        for path in sorted(self._tops if touched is None else touched | stale):
            yield from self._differences_at(path)

    def _differences_at(self, path: str) -> Iterator[tuple[str, os.stat_result | None]]:
        above = self._wanted.get(os.path.dirname(path))
        if path not in self._tops and not (above and stat.S_ISDIR(above.mode)):
            return  # it went with its folder
        about, wanted = _lstat(path), self._wanted.get(path)
        if not (about and wanted):
            same = not (about or wanted)
        elif stat.S_ISDIR(wanted.mode):
            same = about.st_mode == wanted.mode
        else:
            same = self._stamps.get(path) == _stamp(about)
        if not same:
            yield path, about
        if (wanted := self._wanted.get(path)) and stat.S_ISDIR(wanted.mode):
            self._watcher.watch(path)
            for name in sorted({*os.listdir(path), *self._names.get(path, ())}):
                yield from self._differences_at(f"{path}/{name}")

    def _restore(self, path: str, about: os.stat_result | None) -> bool:
        wanted = self._wanted.get(path)
        kind = stat.S_IFMT(wanted.mode) if wanted else None
        reusable = bool(about and stat.S_IFMT(about.st_mode) == kind and _is_reusable(about))
        if about and not reusable:
            guest_files.delete(path)
        if not wanted:
            return True
        if reusable:
            os.chmod(path, 0o700)
        elif kind == stat.S_IFDIR:
            os.mkdir(path)
        if kind == stat.S_IFLNK:
            os.symlink(wanted.content, path)
        elif kind in (stat.S_IFREG, stat.S_IFDIR):
            if kind == stat.S_IFREG:
                _overwrite(path, wanted.content)
            os.chmod(path, stat.S_IMODE(wanted.mode))
        else:
            return False  # a socket or a pipe, which only its maker can make
        self._note(path)
        return reusable

    def _note(self, path: str) -> None:
        """Record a path as it is now. A file is dated back, so that any write changes its stamp."""
        if stat.S_ISREG(self._wanted[path].mode):
            os.utime(path, (time.time(), time.time() - 10))
            if self._watch_files:
                self._watcher.watch(path)
        self._stamps[path] = _stamp(os.lstat(path))


def _is_reusable(about: os.stat_result) -> bool:
    return stat.S_ISDIR(about.st_mode) or (stat.S_ISREG(about.st_mode) and about.st_nlink == 1)


def _overwrite(path: str, content: bytes) -> None:
    """Write a file in place, without emptying it first, since a process may have it mapped."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT), "wb") as file:
        file.write(content)
        file.truncate()


def _content(path: str, about: os.stat_result) -> bytes:
    if stat.S_ISLNK(about.st_mode):
        return os.fsencode(os.readlink(path))
    return guest_files.read_start(path, about.st_size)


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except FileNotFoundError:
        return None


def _stamp(about: os.stat_result) -> Stamp:
    times = about.st_mtime_ns, about.st_ctime_ns
    return about.st_ino, about.st_mode, about.st_size, about.st_nlink, *times
