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
    """Leaves structlog's global configuration to the program that imports sgpo."""
    processors: list[Any] = [structlog.contextvars.merge_contextvars, _as_record]
    return structlog.wrap_logger(logging.getLogger(name), processors=processors)


def _as_record(_: object, __: str, event: Any) -> tuple[tuple[str], dict[str, Any]]:
    return (printable(redact(str(event.pop("event")))),), {"extra": {"bound": event}}


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    logger = logging.getLogger("sgpo")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()


class _File(logging.FileHandler):
    """On a full disk it loses lines in silence. The store is what pauses the run."""

    def handleError(self, record: logging.LogRecord) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)

    def close(self) -> None:
        with suppress(OSError):
            super().close()


def stderr_handler(source: str) -> logging.Handler:
    """To standard error, for a service's own log."""
    handler = logging.StreamHandler()
    layout = "%(asctime)s %(source)s %(levelname)s %(message)s"
    handler.setFormatter(logging.Formatter(layout, "%F %T", defaults={"source": source}))
    return handler


def json_file_handler(file: Path) -> logging.Handler:
    """Each line has the run, round and candidate that were bound."""
    file.parent.mkdir(exist_ok=True)
    handler = _File(file, encoding="utf-8")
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
