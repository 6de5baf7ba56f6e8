"""Prompts are template files, kept beside the code that sends them."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


@cache
def _environment(package: str) -> Environment:
    loader = PackageLoader(package, "prompts")
    return Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )


def render(package: str, name: str, /, **values: Any) -> str:
    """Fill in `prompts/NAME.md.jinja` of a package. A missing value is an error."""
    return _environment(package).get_template(f"{name}.md.jinja").render(values).strip()
