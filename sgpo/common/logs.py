"""structlog, over the standard library's logging, so that Prefect can carry the records too."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import structlog

from sgpo.common.text import printable, redact

logging.getLogger("sgpo").setLevel(logging.INFO)


def get_logger(name: str) -> Any:
    """Return a structlog logger whose messages are redacted and safe to print.

    It leaves structlog's global configuration to the program that imports sgpo.
    """
    processors: list[Any] = [structlog.contextvars.merge_contextvars, _as_record]
    return structlog.wrap_logger(logging.getLogger(name), processors=processors)


def _as_record(_: object, __: str, event: Any) -> tuple[tuple[str], dict[str, Any]]:
    return (printable(redact(str(event.pop("event")))),), {"extra": {"bound": event}}


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    """Send sgpo's log to a handler for the length of the block, then close the handler."""
    logger = logging.getLogger("sgpo")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()


class _FullDiskTolerantHandler(logging.FileHandler):
    """A log file that drops lines when the disk is full. It is the store that pauses the run."""

    def handleError(self, record: logging.LogRecord) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)

    def close(self) -> None:
        with suppress(OSError):
            super().close()


def stderr_handler(source: str) -> logging.Handler:
    """Return a handler that writes timestamped lines, labelled `source`, to standard error."""
    handler = logging.StreamHandler()
    layout = "%(asctime)s %(source)s %(levelname)s %(message)s"
    handler.setFormatter(logging.Formatter(layout, "%F %T", defaults={"source": source}))
    return handler


def json_file_handler(file: Path) -> logging.Handler:
    """Return a handler that appends JSON lines, each with its run, round and candidate."""
    file.parent.mkdir(exist_ok=True)
    handler = _FullDiskTolerantHandler(file, encoding="utf-8")
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                lambda _, __, event: {**event, **event["_record"].bound},
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
            ],
            processor=structlog.processors.JSONRenderer(),
        )
    )
    return handler
