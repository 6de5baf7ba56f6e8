"""Keeps imported files out of snapshots, since they hold the answers to held-out tasks too."""

import os
from collections.abc import Iterable
from pathlib import Path

import tomlkit

from sgpo.common.files import write_atomically


def exposed(files: Iterable[Path], harness: Path, folder: Path) -> list[str]:
    """Return those of the files that lie in the harness, by their paths from `folder`."""
    inside = (file for file in map(Path.resolve, files) if file.is_relative_to(harness.resolve()))
    return sorted({Path(os.path.relpath(file, folder.resolve())).as_posix() for file in inside})


def keep_private(config: Path, paths: list[str]) -> list[str]:
    """Add paths to `tasks.private`, with the rest of the file as it is, and return the new ones."""
    document = tomlkit.parse(config.read_bytes().decode("utf-8-sig"))
    known = document.setdefault("tasks", {}).get("private", [])
    if new := [path for path in paths if path not in known]:
        document["tasks"].setdefault("private", []).extend(new)
        with write_atomically(config.resolve(), "-c") as stream:
            os.fchmod(stream.fileno(), config.stat().st_mode)
            stream.write(tomlkit.dumps(document))
    return new
