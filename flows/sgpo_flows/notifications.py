"""Messages to the team, through a Prefect notification block."""

from typing import Any

from prefect.blocks.core import Block

from sgpo.common.logs import get_logger
from sgpo.common.text import trim
from sgpo.errors import InputError
from sgpo.report.markdown import fenced

log = get_logger("sgpo.flows")
MAX_CHARACTERS = 3_500  # chat services refuse long messages


def send_notification(block: str | None, subject: str, body: str) -> None:
    """Send a message through `block`, if there is one. A failure is only logged."""
    if not block:
        return
    try:
        load_block(block).notify(fenced(trim(body, MAX_CHARACTERS), ""), subject=subject)
    except InputError as problem:
        log.warning(str(problem))
    except Exception as error:  # its text may hold the block's secret address
        log.warning(f"{block} could not send the message ({type(error).__name__}). Check it.")


def load_block(name: str) -> Any:
    """Load a notification block, or raise `InputError` if Prefect has none of that name."""
    import prefect.blocks.notifications  # noqa: F401, PLC0415 - which registers the usual ones

    try:
        block = Block.load(name)
    except (ValueError, KeyError):
        raise InputError(
            f"nightly.notify names {name}, and Prefect has no such block. "
            "Create it on the UI's Blocks page."
        ) from None
    if not hasattr(block, "notify"):
        raise InputError(f"{name} cannot send messages. Name another block in nightly.notify.")
    return block
