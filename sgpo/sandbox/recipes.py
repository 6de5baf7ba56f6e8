"""What the sandbox's image is built from: a Dockerfile, or Python packages on a base image."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from sgpo.common.files import decode_text
from sgpo.common.seeds import digest
from sgpo.config import Config
from sgpo.errors import InputError
from sgpo.harness.tree import File, Tree, has_src_layout
from sgpo.sandbox.requirements import Packages, packages_in, uv_settings, workspace_of

DOCKERFILE, INSTALL = ".sgpo.Dockerfile", ".sgpo.install.sh"
_LISTED, _LOCAL = ".sgpo.requirements.txt", ".sgpo.local"
_FOLDER = re.compile(
    r"(?m)^[ \t]*(?:-e\s+|--editable\s+)?(\.[^\s\[;]*)(\[.*?\])?([ \t]*[;#].*?)?\s*?$"
)
_FROM_GIT = re.compile(r"(?m)^\S+ @ git\+.*")
_PIP = "python3 -m pip install --no-cache-dir --no-input"
# Each rollout has its own copy of the harness's packages, which must come before any installed one.
# Pip records the address of a package that came from one, and an address may hold a token.
_LINK_THE_COPY = """\
import glob, os, site, sys
packages = site.getsitepackages()[0]
for record in glob.glob(packages + "/*.dist-info/direct_url.json"):
    os.remove(record)
line = "import os, sys; 'SGPO_HARNESS' in os.environ and sys.path.insert(sys.path.index(%r), %s)"
with open(packages + "/sgpo-harness.pth", "w") as file:
    for folder in sys.argv[1:]:
        print(line % (packages, "os.path.join(os.environ['SGPO_HARNESS'], %r)" % folder), file=file)
"""


class ImageRecipe(NamedTuple):
    """A build context, and a tag that changes when the image should."""

    source: str  # the user's file, for messages
    context: Tree  # with DOCKERFILE or, if there is a base, with INSTALL
    tag: str
    base: str | None = None
    uv_settings: str = "{}"  # the project's own, as JSON, for the indexes that it names


def recipe_for(
    config: Config, tree: Tree, editable: Collection[str], capture: Callable[[Path], Tree]
) -> ImageRecipe:
    """Return the recipe for `sandbox.dockerfile` or `sandbox.requirements`.

    Args:
        config: The project's configuration.
        tree: The build context. It is a snapshot, so no task or secret can enter an image.
        editable: The paths that edits may change, which do not count towards the tag.
        capture: Reads a local package's folder, without tasks and secrets.

    Raises:
        InputError: The Dockerfile or the requirements cannot be read.
    """
    source = str(config.sandbox.dockerfile or config.sandbox.requirements)
    file, root = config.resolve(source), config.resolve(config.harness.path)
    try:
        if config.sandbox.dockerfile:
            context: Tree = {**tree, DOCKERFILE: File(decode_text(file.read_bytes()).encode())}
            return ImageRecipe(source, context, _tag(context, editable))
        context, changing = _installation(file, root, tree, editable, capture)
        indexes = json.dumps(uv_settings(workspace_of(file.parent)), default=str)
    except (OSError, ValueError) as error:
        raise InputError(f"{source} cannot be read ({error}). Correct [sandbox].") from None
    base = config.sandbox.image
    return ImageRecipe(source, context, _tag(context, changing, base), base, indexes)


def _tag(context: Tree, editable: Collection[str], *more: str) -> str:
    hashes = {
        p: hashlib.sha256(f.data).hexdigest() for p, f in context.items() if p not in editable
    }
    return f"sgpo-harness:{digest(hashes, *more)[:16]}"


def _installation(
    file: Path, root: Path, tree: Tree, editable: Collection[str], capture: Callable[[Path], Tree]
) -> tuple[Tree, set[str]]:
    """Return a context whose script installs a file's packages, and the editable paths in it."""
    packages, here = packages_in(file), file.parent
    inner = here.relative_to(root) if here.is_relative_to(root) else Path()
    start = workspace_of(here) if packages.locked else here
    named = ((start / line[1], line) for line in _FOLDER.finditer(packages.requirements))
    folders = {folder.resolve(): line for folder, line in named if folder.is_dir()}
    listed = _FOLDER.sub(
        lambda line: "" if (start / line[1]).is_dir() else line[0], packages.requirements
    )
    # Requirements may name other such files, and wheels.
    context = {path: content for path, content in tree.items() if _installable(path, listed)}
    local, changing = list[str](), set(editable)
    for folder, line in folders.items():
        if folder != here or packages.project:
            local.append(f"./{_LOCAL}/{len(local)}{line[2] or ''}")
            for path, content in capture(folder).items():
                copy = (inner / _LOCAL / str(len(local) - 1) / path).as_posix()
                context[copy] = content
                if os.path.relpath(folder / path, root) in editable:
                    changing.add(copy)
    own = [*folders, here] if (here / "pyproject.toml").exists() else [*folders]
    inside = [os.path.relpath(folder, root) for folder in own if folder.is_relative_to(root)]
    homes = (f"{f}/src" if has_src_layout(tree, f"{f}/".removeprefix("./")) else f for f in inside)
    link = ["python3", "-c", _LINK_THE_COPY, *homes]
    listed, steps = _pip_steps(packages, listed, local)
    script = "\n".join([shlex.join(["cd", f"./{inner}"]), *steps, shlex.join(link)])
    context |= {(inner / _LISTED).as_posix(): File(listed.encode()), INSTALL: File(script.encode())}
    return context, changing


def _pip_steps(packages: Packages, listed: str, local: list[str]) -> tuple[str, list[str]]:
    """Return the text of the requirements file, and the commands that install it and `local`."""
    if not packages.locked:
        steps = [f"{_PIP} -r {_LISTED} {shlex.join(local)}"]
        if packages.project:
            steps.append(f"python3 -m pip uninstall --yes {shlex.quote(packages.project)}")
        return listed, steps
    # Pip wants a hash for every package of one call, and neither a folder nor a commit has one.
    unhashed = [*local, *_FROM_GIT.findall(listed)]
    steps = [f"{_PIP} --no-deps -r {_LISTED}"]
    steps += [f"{_PIP} --no-deps {shlex.join(unhashed)}"] if unhashed else []
    return _FROM_GIT.sub("", listed), steps


def _installable(path: str, requirements: str) -> bool:
    return path.endswith((".whl", ".tar.gz")) or "requirements" in path or path in requirements
