"""The servers of `start` commands. Runs side by side share one, which may hold a large model."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sgpo.sandbox.server import run_server

_lock = threading.Lock()
_running: dict[tuple[str, Path], tuple[str, ExitStack]] = {}
_users = Counter[tuple[str, Path]]()


@contextmanager
def shared_server(command: str, folder: Path, name: str) -> Iterator[str]:
    """Yield the server's URL. The server ends with its last user."""
    key = command, folder
    with _lock:
        if key not in _running:
            closing = ExitStack()
            _running[key] = closing.enter_context(run_server(command, folder, name)), closing
        _users[key] += 1
    try:
        yield _running[key][0]
    finally:
        with _lock:
            _users[key] -= 1
            if not _users[key]:
                _running.pop(key)[1].close()
