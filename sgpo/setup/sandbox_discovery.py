"""Guesses about what a harness needs in its sandbox: an image, and its dependencies."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from sgpo.setup.app_folder import App
from sgpo.setup.entries import Entry

_BUILT = "an image is built from it, once"
_PYTHONS = ("3.12", "3.13", "3.14", "3.11", "3.10")  # the default image's first


def find_sandbox(folder: Path, app: App, entry: Entry | None) -> Iterator[tuple[str, Any, str]]:
    """Yield keys of `[sandbox]`, each with its value and the reason.

    Args:
        folder: Where sgpo.toml is.
        app: Where the app is in it.
        entry: How the app runs.
    """
    project = app.project
    here, chooses_image = folder / project, not os.environ.get("SGPO_IMAGE")
    starts = (str(entry.settings.get(way)) for way in ("command", "server") if entry)
    if re.search(r"\b(node|npm|npx|node_modules)\b", " ".join(starts)):
        if chooses_image:
            yield "image", "node:22-slim", "any image that has Node will do"
        if (here / "node_modules").is_dir():
            yield "mounts", {"node_modules": f"{project}node_modules"}, "as they are installed here"
        return
    pyproject = here / "pyproject.toml"
    declared = pyproject.read_text(errors="replace") if pyproject.is_file() else ""
    names = ["Dockerfile"] if project == app.folder else []  # its context is the whole snapshot
    names += ["uv.lock", "requirements.txt"]
    names += (
        ["pyproject.toml"] if re.search(r"(?m)^dependencies\s*=|dependencies\]", declared) else []
    )
    name = next((name for name in names if (here / name).is_file()), None)
    if name == "Dockerfile":
        yield "dockerfile", project + name, _BUILT
        return
    if name:
        yield "requirements", project + name, _BUILT
    if chooses_image and (version := _python_for(declared)) != _PYTHONS[0]:
        yield "image", f"python:{version}-slim", "for your requires-python"


def _python_for(pyproject: str) -> str:
    wanted = re.search(r"""(?m)^requires-python\s*=\s*["'](.*)["']""", pyproject)
    try:
        allowed = SpecifierSet(wanted[1] if wanted else "")
    except InvalidSpecifier:
        return _PYTHONS[0]
    return next((version for version in _PYTHONS if f"{version}.99" in allowed), _PYTHONS[0])
