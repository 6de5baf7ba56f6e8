"""Git's plumbing through GitPython, in a form that threads can share."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from git import Git, GitCommandError

from sgpo.errors import DiskFull, InputError, SgpoError

_ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_DEFAULT_HASH": "sha1",  # so that the same files have the same id on every machine
}
FULL_BYTES = 100_000_000  # git has by then removed what it began to write
_UNWRITTEN = re.compile(r"No space|write|writing|create|close")
_SAFE = ("core.quotepath=false", "core.fsmonitor=false", f"core.hooksPath={os.devnull}")


class GitFailed(SgpoError):
    """A git command failed. The message holds git's own."""

    status: object = None  # git's exit status


def git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    user_config: bool = False,
    env: Mapping[str, str] | None = None,
) -> bytes:
    """Run one git command with no hooks, and return its output byte for byte.

    Args:
        folder: Its working directory.
        arguments: What follows `git`.
        stdin: Its standard input.
        user_config: Whether the user's and the system's git settings apply.
        env: Variables to add.

    Raises:
        DiskFull: Git could not write, and the disk is nearly full.
        GitFailed: It failed otherwise.
    """
    # Started from a git hook, sgpo would inherit variables that point at the user's repository.
    unset = [w for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE") for w in ("-u", name)]
    settings = [word for setting in _SAFE for word in ("-c", setting)]
    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        try:
            output = Git(folder).execute(
                [
                    "env",
                    *unset,
                    *(f"{k}={v}" for k, v in (env or {}).items()),
                    "git",
                    *settings,
                    *arguments,
                ],
                istream=source,
                env={} if user_config else _ISOLATED,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                start_new_session=True,  # Ctrl-C is for sgpo to handle
            )
        except GitCommandError as error:
            # Git does not always say why it could not write.
            if _UNWRITTEN.search(error.stderr) and shutil.disk_usage(folder).free < FULL_BYTES:
                raise DiskFull(folder) from None
            failure = GitFailed(f"git failed in {folder}: {error.stderr.strip()}")
            failure.status = error.status
            raise failure from None
    return bytes(output)


def git_in_index(folder: Path, index: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """Run git in the user's repository with a scratch index, which holds every file plainly."""
    plain = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
    env = {"GIT_INDEX_FILE": str(index)}
    return git(folder, *plain, *arguments, stdin=stdin, user_config=True, env=env)


def ask_git(folder: Path, *arguments: str) -> str | None:
    """Return the output of a question to the user's repository, or None if git answers no.

    Git says no with exit status 1. Any other failure is raised as `GitFailed`.
    """
    try:
        return os.fsdecode(git(folder, *arguments, user_config=True)).rstrip("\n")
    except GitFailed as failure:
        if failure.status != 1:
            raise
        return None


def repository_top(folder: Path) -> Path | None:
    """Return the top of the user's repository that holds the folder, or None if there is none.

    Raises:
        InputError: There is one, and git cannot read it, for example as another user owns it.
    """
    try:
        top = git(folder, "rev-parse", "--show-toplevel", user_config=True)
    except GitFailed as failure:
        folder = folder.resolve()
        # Git, too, looks no further than the folder's own file system.
        around = (f for f in (folder, *folder.parents) if f.stat().st_dev == folder.stat().st_dev)
        if broken := next((f for f in around if (f / ".git").exists()), None):
            raise InputError(
                f"Git cannot read the repository at {broken}, so sgpo cannot tell which files it "
                f"ignores. Make `git status` work there for this user. {failure}"
            ) from None
        return None
    return Path(os.fsdecode(top).removesuffix("\n"))
