"""The sandbox's image: the user's own, or one built once from a Dockerfile or requirements."""

import contextlib
import hashlib
import re
import tempfile
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from docker import DockerClient
from docker.errors import APIError, DockerException, ImageNotFound

from sgpo.common.logs import get_logger
from sgpo.common.seeds import digest
from sgpo.config import Config
from sgpo.errors import InputError
from sgpo.harness.tree import File, Tree
from sgpo.sandbox.guest_files import write_files
from sgpo.sandbox.job import SandboxDown

log = get_logger(__name__)
ENGINE_ERRORS = (DockerException, OSError)  # those of `requests` are OSErrors
_DOCKERFILE, _REQUIREMENTS = ".sgpo.Dockerfile", ".sgpo.requirements.txt"
_ITSELF = re.compile(r"(?m)^\s*(-e\s+|--editable\s+)?\./?(\[.*\])?\s*$")  # each rollout has a copy
_FROM_REQUIREMENTS = """\
FROM {image}
USER root
COPY . /.requirements
RUN cd /.requirements && PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir -r {file}
"""


class ImageRecipe(NamedTuple):
    """A build context with its Dockerfile, and a tag that changes when the image should."""

    source: str  # the user's file, for messages
    context: Tree
    tag: str


def recipe_for(config: Config, tree: Tree, editable: Collection[str | None]) -> ImageRecipe:
    """Return the recipe for `sandbox.dockerfile` or `sandbox.requirements`.

    Args:
        config: The project's configuration.
        tree: The build context. It is a snapshot, so no task or secret can enter an image.
        editable: The paths that edits may change, which do not count towards the tag.

    Raises:
        InputError: The Dockerfile or the requirements cannot be read.
    """
    source = str(config.sandbox.dockerfile or config.sandbox.requirements)
    file, root = config.resolve(source), config.resolve(config.harness.path)
    try:
        data = file.read_bytes()
        text = data.decode("utf-16" if data[:2] == b"\xff\xfe" else "utf-8-sig")
        if file.suffix == ".toml":
            text = "\n".join(tomllib.loads(text).get("project", {}).get("dependencies", []))
    except (OSError, ValueError) as error:
        raise InputError(f"{source} cannot be read ({error}). Correct [sandbox].") from None
    if config.sandbox.dockerfile:
        context = {**tree, _DOCKERFILE: File(text.encode())}
        decisive = [path for path in context if path not in editable]
    else:
        folder = file.parent.relative_to(root) if file.is_relative_to(root) else Path()
        listed = (folder / _REQUIREMENTS).as_posix()
        dockerfile = _FROM_REQUIREMENTS.format(image=config.sandbox.image, file=f"'{listed}'")
        # Requirements may name other such files, and wheels.
        context = {p: f for p, f in tree.items() if _installable(p, text) and p not in editable}
        context |= {
            listed: File(_ITSELF.sub("", text).encode()),
            _DOCKERFILE: File(dockerfile.encode()),
        }
        decisive = list(context)
    contents = {path: hashlib.sha256(context[path].data).hexdigest() for path in decisive}
    return ImageRecipe(source, context, f"sgpo-harness:{digest(contents)[:16]}")


def _installable(path: str, requirements: str) -> bool:
    return path.endswith((".whl", ".tar.gz")) or "requirements" in path or path in requirements


def build_image(client: DockerClient, recipe: ImageRecipe) -> str:
    """Return the id of a recipe's image, building it if need be, or raise `InputError`."""
    with contextlib.suppress(ImageNotFound):
        return str(client.images.get(recipe.tag).id)
    log.info(f"Building an image from {recipe.source}; later runs will reuse it")
    output = ""
    with tempfile.TemporaryDirectory() as folder:
        write_files(((path, file.mode, file.data) for path, file in recipe.context.items()), folder)
        try:
            steps = client.api.build(
                folder, recipe.tag, dockerfile=_DOCKERFILE, rm=True, forcerm=True, decode=True
            )
            for step in steps:
                output = (output + step.get("stream", "") + step.get("error", ""))[-1_500:]
            return str(client.images.get(recipe.tag).id)
        except APIError as error:
            output = output or cause_of(error)
    output = re.sub(r"\x1b\[\d*m", "", output).strip()
    raise InputError(
        f"No image could be built from {recipe.source}. Correct it. Docker said:\n{output}"
    )


def ensure_image(client: DockerClient, name: str) -> str:
    """Return the id of an image, pulling it if need be. Raise `SandboxDown` if that fails."""
    with contextlib.suppress(ImageNotFound):
        return str(client.images.get(name).id)
    log.info(f"Pulling {name}")
    try:
        return str(client.images.pull(name).id)
    except ENGINE_ERRORS as error:
        raise SandboxDown(
            f"Docker has no image {name}, and cannot pull it ({cause_of(error)})."
        ) from None


def cause_of(error: Exception) -> str:
    """Return the end of a Docker error's explanation."""
    return str(getattr(error, "explanation", None) or error)[-160:]
