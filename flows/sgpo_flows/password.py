"""The password of `sgpo serve`'s own server, and how its owner's other commands come by it."""

import fcntl
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect.settings import get_current_settings

from sgpo.common.seeds import digest
from sgpo.common.text import keep_secret
from sgpo.errors import InputError


def new_password() -> str:
    """Return a random `user:password`, which is the form that Prefect takes."""
    keep_secret(secret := secrets.token_hex(16))
    return f"sgpo:{secret}"


def password_file() -> Path | None:
    """Return the file that holds the server's password, or None if the user has set their own."""
    settings = get_current_settings()
    own = settings.server.api.auth_string
    return None if own and own.get_secret_value() else settings.home / "sgpo-password"


def ensure_password() -> str:
    """Return the user's own password for the server, or else ours, which is made if need be.

    Raises:
        InputError: The user's own has an empty half, or ours cannot be stored.
    """
    file, own = password_file(), get_current_settings().server.api.auth_string
    if not file:
        assert own
        if not _is_complete(password := own.get_secret_value()):
            raise InputError(
                "PREFECT_SERVER_API_AUTH_STRING must be user:password. Correct it, or unset it to "
                "have sgpo make one."
            )
        return password
    try:
        if not _read_private(file):
            with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
                draft.write(f"{new_password()}\n")
            os.replace(draft.name, file)
        return _read_private(file)
    except OSError as error:
        raise InputError(
            f"The server's password cannot be kept in {file}: {error.strerror}. "
            "Set PREFECT_HOME to a folder of your own."
        ) from None


@contextmanager
def claim_address(api_url: str) -> Iterator[None]:
    """Have `password_for` answer for this address, while the block and its process last."""
    file = _claim_file(api_url)
    with open(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600), "w") as claim:
        fcntl.flock(claim, fcntl.LOCK_EX)
        try:
            yield
        finally:
            file.unlink(missing_ok=True)


def password_for(api_url: str) -> str | None:
    """Return our password if this user's `sgpo serve` is listening there now.

    No other address is sent it, since another user may have taken a port that we have left.
    """
    try:
        with _claim_file(api_url).open() as claim:
            fcntl.flock(claim, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return (_read_private(file) or None) if (file := password_file()) else ensure_password()
    except OSError:
        pass
    return None


def _claim_file(api_url: str) -> Path:
    return get_current_settings().home / f"sgpo-serving-{digest(api_url)[:12]}"


def _read_private(file: Path) -> str:
    """Return a file's password, or "" if it has none, or if another user could have read it."""
    if not file.exists() or file.stat().st_mode & 0o077 or file.stat().st_uid != os.geteuid():
        return ""
    password = file.read_text(errors="replace").strip()
    keep_secret(password.partition(":")[2])
    return password if _is_complete(password) else ""


def _is_complete(password: str) -> bool:
    return all(password.partition(":"))
