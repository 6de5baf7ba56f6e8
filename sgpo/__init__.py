"""sgpo improves an LLM agent harness, and says honestly whether it got better.

These names are the whole Python API. They load on first use, since the CLI and the sandbox's guest
import this package too, and must start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sgpo.errors import InputError, Outage, SgpoError

if TYPE_CHECKING:
    from sgpo.api import Summary, check, promote, resume, run, show

__all__ = [
    "InputError",
    "Outage",
    "SgpoError",
    "Summary",
    "check",
    "promote",
    "resume",
    "run",
    "show",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'sgpo' has no attribute {name!r}")
    return getattr(import_module("sgpo.api"), name)
