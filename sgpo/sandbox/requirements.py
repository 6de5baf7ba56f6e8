"""A project's Python dependencies, from requirements, a `pyproject.toml` or uv's lock file.

Each function raises `OSError` or `ValueError` for a file that it cannot read.
"""

import subprocess
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from uv import find_uv_bin

from sgpo.common.files import decode_text


class Packages(NamedTuple):
    """What to install."""

    requirements: str  # in pip's form
    locked: bool = False  # so they are complete, and have hashes
    project: str | None = None  # the name of one that must be built, to learn what it needs


def packages_in(file: Path) -> Packages:
    """Return the packages that a file asks for. A project with a uv.lock gets its pins."""
    if file.suffix not in (".toml", ".lock"):
        return Packages(decode_text(file.read_bytes()))
    declared = _toml(file.with_name("pyproject.toml") if file.suffix == ".lock" else file)
    if file.name == "uv.lock" or (workspace_of(file.parent) / "uv.lock").exists():
        return Packages(_exported(file.parent), locked=True)
    if file.suffix == ".lock":
        raise ValueError("of lock files, sgpo reads uv's; export this one as requirements.txt")
    project, tools = declared.get("project", {}), declared.get("tool", {})
    sources = tools.get("uv", {}).get("sources", {}).values()
    if any(isinstance(source, dict) and "index" not in source for source in sources):
        raise ValueError("pip would miss its tool.uv.sources; run `uv lock` there")
    if "dependencies" in project.get("dynamic", ()) or (
        "poetry" in tools and "dependencies" not in project
    ):
        return Packages(".", project=project.get("name") or tools["poetry"].get("name", "app"))
    return Packages("\n".join(project.get("dependencies", [])))


def _exported(project: Path) -> str:
    """Return what a project's lock file pins for production, with the project left out."""
    flags = ("--frozen", "--offline", "--no-default-groups", "--no-emit-project", "--no-header")
    command = [
        find_uv_bin(),
        "export",
        *flags,
        "--no-annotate",
        "--color=never",
        f"--project={project}",
    ]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ValueError(f"uv said: {done.stderr.strip()[-500:]}")
    return done.stdout


def workspace_of(project: Path) -> Path:
    """Return the folder of the uv workspace that a project is a member of, or else its own."""
    for folder in project.parents if not (project / "uv.lock").exists() else ():
        members = uv_settings(folder).get("workspace", {}).get("members", ())
        if any(project in folder.glob(pattern) for pattern in members):
            return folder
    return project


def uv_settings(project: Path) -> dict[str, Any]:
    """Return a folder's settings for uv."""
    pyproject, own = project / "pyproject.toml", project / "uv.toml"
    declared = _toml(pyproject) if pyproject.is_file() else {}
    settings: dict[str, Any] = declared.get("tool", {}).get("uv", {})
    return settings | (_toml(own) if own.is_file() else {})


def _toml(file: Path) -> dict[str, Any]:
    return tomllib.loads(file.read_text(encoding="utf-8-sig"))
