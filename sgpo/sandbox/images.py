"""The sandbox's image: the user's own, or one built once from a recipe."""

import contextlib
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping

from docker import DockerClient
from docker.errors import APIError, DockerException, ImageNotFound
from docker.types import LogConfig, Mount

from sgpo.common.logs import get_logger
from sgpo.common.text import redact
from sgpo.errors import InputError
from sgpo.harness.tree import REGULAR, Tree
from sgpo.sandbox.guest_files import write_files
from sgpo.sandbox.index_settings import host_index_settings
from sgpo.sandbox.job import SandboxDown
from sgpo.sandbox.recipes import DOCKERFILE, INSTALL, ImageRecipe

log = get_logger(__name__)
ENGINE_ERRORS = (DockerException, OSError)  # those of `requests` are OSErrors
_BUILD = "/.sgpo-build"  # a volume, and so no part of the image
_INDEX_FAULTS = {
    r"CERTIFICATE_VERIFY_FAILED": "The index's certificate is not trusted. Set PIP_CERT to its CA",
    r"NewConnectionError|ConnectTimeoutError|ProxyError|ReadTimeoutError": (
        "The index could not be reached from a container. Check PIP_INDEX_URL and HTTPS_PROXY"
    ),
    # Pip reports an index that answers 401 as one that has no versions.
    r"from versions: none|HTTP error 40[13]": (
        "The index lacks a package, or refused the credentials. Check the package's name, and "
        "PIP_INDEX_URL or ~/.netrc"
    ),
}


def build_image(client: DockerClient, recipe: ImageRecipe, labels: Mapping[str, str]) -> str:
    """Return the id of a recipe's image, building it if need be.

    Raises:
        InputError: The build failed.
        SandboxDown: The base image cannot be pulled.
    """
    with contextlib.suppress(ImageNotFound):
        return str(client.images.get(recipe.tag).id)
    log.info(f"Building an image from {recipe.source}; later runs will reuse it")
    with tempfile.TemporaryDirectory() as folder:
        if recipe.base:
            output = _install(client, recipe, ensure_image(client, recipe.base), folder, labels)
        else:
            output = _build(client, recipe, folder)
    with contextlib.suppress(ImageNotFound):
        return str(client.images.get(recipe.tag).id)
    causes = (cause for sign, cause in _INDEX_FAULTS.items() if re.search(sign, output))
    cause = next(causes, "Correct it") if recipe.base else "Correct it"
    if "BuildKit" in output:
        cause = "It needs BuildKit. Install the docker command, with its buildx plugin"
    said = re.sub(r"\x1b\[\d*m", "", redact(output)).strip()[-1_500:]
    raise InputError(
        f"No image could be built from {recipe.source}. {cause}. The build said:\n{said}"
    )


def _build(client: DockerClient, recipe: ImageRecipe, folder: str) -> str:
    """Build a Dockerfile, and return the output. Docker's library has only the old builder."""
    _write(recipe.context, folder)
    env = {**os.environ, "DOCKER_BUILDKIT": "1"}
    if command := _buildkit_command(env):
        naming = ["--tag", recipe.tag, "--file", DOCKERFILE, "--progress=plain", "."]
        done = subprocess.run(
            [*command, *naming], cwd=folder, env=env, capture_output=True, check=False
        )
        return done.stderr.decode(errors="replace")
    try:
        steps = client.api.build(
            folder, recipe.tag, dockerfile=DOCKERFILE, rm=True, forcerm=True, decode=True
        )
        return "".join(step.get("stream", "") + step.get("error", "") for step in steps)
    except APIError as error:
        return cause_of(error)


def _buildkit_command(env: Mapping[str, str]) -> list[str] | None:
    """Return the build command of the first `docker` on the path that can use BuildKit."""
    for docker in filter(None, (shutil.which("docker", path=f) for f in os.get_exec_path())):
        asking = [docker, "build", "--help"]
        usage = subprocess.run(asking, env=env, capture_output=True, check=False).stdout
        if b"--secret" in usage:  # buildx may be set to keep its images from the engine
            return [docker, "build", "--load"] if b"--load" in usage else [docker, "build"]
    return None


def _install(
    client: DockerClient, recipe: ImageRecipe, base: str, folder: str, labels: Mapping[str, str]
) -> str:
    """Run the recipe's script in a container, commit that, and return the output.

    The host's settings reach it as files in a volume. A commit would keep any variable.
    """
    texts = (
        file.data.decode(errors="replace")
        for path, file in recipe.context.items()
        if path.endswith(".txt")
    )
    env, files = host_index_settings(json.loads(recipe.uv_settings), "\n".join(texts))
    env |= {name: f"{_BUILD}/host/{name}" for name in files}
    env |= {"HOME": f"{_BUILD}/host", "PIP_BREAK_SYSTEM_PACKAGES": "1"}
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
    files |= {
        "settings": exports.encode(),
        ".netrc": files.get("NETRC", b""),
    }  # git reads only that
    write_files(((name, REGULAR, data) for name, data in files.items()), f"{folder}/host")
    _write(recipe.context, f"{folder}/context")
    script = (
        f"trap 'rm -r {_BUILD}/host' EXIT; cd {_BUILD}/context; . ../host/settings; . ./{INSTALL}"
    )
    container = client.containers.create(
        base,
        entrypoint=["/bin/sh", "-ec", script],
        user="0",
        mounts=[Mount(_BUILD, None)],
        network_mode="host",  # an index may be known only to the host's resolver, or be on it
        labels=dict(labels),
        log_config=LogConfig(type="json-file"),
        use_config_proxy=False,
    )
    try:
        container.put_archive(_BUILD, _archive_of(folder))
        container.start()
        if container.wait()["StatusCode"] == 0:
            _commit(client, str(container.id), recipe.tag)
        return container.logs().decode(errors="replace")
    finally:
        container.remove(force=True, v=True)


def _commit(client: DockerClient, container: str, tag: str) -> None:
    """Save a container as an image. That can take minutes, far beyond a call's usual limit."""
    usual, client.api.timeout = client.api.timeout, 3_600
    try:
        repository, _, version = tag.partition(":")
        client.api.commit(container, repository, version, changes=['ENTRYPOINT [""]'])
    finally:
        client.api.timeout = usual


def _archive_of(folder: str) -> bytes:
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        tar.add(folder, ".")
    return archive.getvalue()


def _write(tree: Tree, folder: str) -> None:
    write_files(((path, file.mode, file.data) for path, file in tree.items()), folder)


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
