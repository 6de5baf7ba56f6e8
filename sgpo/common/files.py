"""Decoding the user's text files, and writing files for the user."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from sgpo.errors import InputError, full_disk_as_outage


def detect_encoding(data: bytes) -> str | None:
    """Return the encoding of a file's bytes, or None if they do not look like text."""
    import chardet  # noqa: PLC0415 - slow, and most commands decode nothing

    return chardet.detect(
        data,
        max_bytes=len(data) + 1,  # the only accent may be in the last row
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Return a file's text, without a BOM. With no `encoding`, it is detected.

    Raises:
        ValueError: The bytes are not text, or not in that encoding.
    """
    encoding = encoding or detect_encoding(data)
    if not encoding:
        raise ValueError("it does not look like text")
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise ValueError(f"line {line} is not {encoding} text") from None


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
    """Create a folder that git ignores, and only its owner can open.

    One that exists is left as it is. Exports hold traces and test tasks, which must not enter a
    snapshot. `flag` and the errors are those of `write_atomically`.
    """
    with _explain_write_errors(folder, flag):
        if not folder.exists():
            folder.mkdir(0o700, parents=True)
            hide_from_git(folder)


def make_private(*paths: Path) -> None:
    """Close these files and folders to all but their owner.

    One that is missing, another user's, or on a disk without such modes, is left as it is.
    """
    for path in paths:
        with suppress(OSError):
            if (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o7700)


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
