"""Which paths were touched, as Linux's inotify reports it, so that nothing else need be read."""

import ctypes
import os
import struct
import sys

# Modified, attributes, closed after writing, moved from, moved to, created, deleted, and the
# watched path itself deleted or moved. Links are not followed.
_EVENTS = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800 | 0x2000000
_OVERFLOW, _WATCH_GONE = 0x4000, 0x8000
_EVENT = struct.Struct("iIII")


class Watcher:
    """Watches paths for as long as the kernel has room for them all."""

    def __init__(self) -> None:
        self._paths: dict[int, str] = {}
        self._libc, self._events = ctypes.CDLL(None), -1
        if sys.platform == "linux":
            self._events = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, path: str) -> None:
        """Watch a file, or a folder and the names in it."""
        if self._events < 0:
            return
        number = self._libc.inotify_add_watch(self._events, os.fsencode(path), _EVENTS)
        self._paths[number] = path
        if number < 0:
            os.close(self._events)
            self._events = -1

    def touched(self) -> set[str] | None:
        """Return the paths touched since the last call, or None if that is not known."""
        if self._events < 0:
            return None
        paths, complete = set(), True
        while events := self._read():
            position = 0
            while position < len(events):
                number, kind, _, size = _EVENT.unpack_from(events, position)
                position += _EVENT.size + size
                name = os.fsdecode(events[position - size : position].rstrip(b"\0"))
                if kind & _OVERFLOW:
                    complete = False
                elif kind & _WATCH_GONE:
                    self._paths.pop(number, None)
                elif path := self._paths.get(number):
                    paths.add(f"{path}/{name}" if name else path)
        return paths if complete else None

    def _read(self) -> bytes:
        try:
            return os.read(self._events, 65_536)
        except BlockingIOError:
            return b""
