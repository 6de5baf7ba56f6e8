"""Files that sgpo writes for the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from sgpo.errors import InputError, full_disk_as_outage


@contextmanager
def write_atomically(file: Path, flag: str) -> Iterator[TextIO]:
    """Open a text stream whose contents replace `file` once the block ends without an error.

    Args:
        file: Where to write. Missing folders are created.
        flag: The command-line flag that names another place, for the error message.

    Raises:
        InputError: The place cannot be written to.
        DiskFull: The disk has no room.
    """
    draft = file.with_name(f".{file.name}.part")
    with _explain_write_errors(file.parent, flag):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                yield stream
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def make_private_folder(folder: Path, flag: str) -> None:
    """Create a folder that git ignores. One that exists is left as it is.

    Exports hold test tasks, which must not enter a snapshot. `flag` and the errors are those of
    `write_atomically`.
    """
    with _explain_write_errors(folder, flag):
        if not folder.exists():
            folder.mkdir(parents=True)
            hide_from_git(folder)


def hide_from_git(folder: Path) -> None:
    """Make git ignore a folder, which also keeps it out of snapshots.

    Nothing is written if it has a `.gitignore`, so that a project on a full disk can still be read.
    """
    with (folder / ".gitignore").open("a") as file:
        if not file.tell():
            file.write("*\n")


@contextmanager
def _explain_write_errors(folder: Path, flag: str) -> Iterator[None]:
    try:
        with full_disk_as_outage():
            yield
    except OSError as error:
        raise InputError(
            f"Nothing can be written in {folder}: {error.strerror}. Name another place with {flag}."
        ) from None
