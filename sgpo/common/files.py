"""Files that sgpo writes for the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from sgpo.errors import InputError, full_disk_as_outage


@contextmanager
def write_atomically(file: Path, flag: str) -> Iterator[TextIO]:
    """It replaces an earlier one only once it is whole. `flag` is how to name another place."""
    draft = file.with_name(f".{file.name}.part")
    with _explained(file.parent, flag):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                yield stream
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def make_private_folder(folder: Path, flag: str) -> None:
    """For test tasks, which must not enter a snapshot. One that exists is left as it is."""
    with _explained(folder, flag):
        if not folder.exists():
            folder.mkdir(parents=True)
            hide_from_git(folder)


def hide_from_git(folder: Path) -> None:
    """Which also keeps it out of snapshots. It writes only once, so a full disk can be read."""
    with (folder / ".gitignore").open("a") as file:
        if not file.tell():
            file.write("*\n")


@contextmanager
def _explained(folder: Path, flag: str) -> Iterator[None]:
    try:
        with full_disk_as_outage():
            yield
    except OSError as error:
        raise InputError(
            f"Nothing can be written in {folder}: {error.strerror}. Name another place with {flag}."
        ) from None
