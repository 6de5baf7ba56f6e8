"""The guest in a locked-down Docker container, reached over the container's attached streams."""

import contextlib
import socket
import threading
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError
from docker.types import LogConfig, Mount
from docker.utils.socket import STDOUT, SocketError, frames_iter

from sgpo.common.seeds import digest
from sgpo.config.sandbox import SandboxConfig, default_image
from sgpo.sandbox import guest_volume
from sgpo.sandbox.images import ENGINE_ERRORS, build_image, cause_of, ensure_image
from sgpo.sandbox.job import SandboxDown, Traits
from sgpo.sandbox.recipes import ImageRecipe

LABEL, LEASE_LABEL = "sgpo.project", "sgpo.visit"


class DockerSandbox:
    """A `Sandbox` whose guests have no network, no privileges and a read-only root.

    Creating one builds or pulls the image, and fills the volume that holds the guest's Python.

    Args:
        config: The image and the limits.
        project: The project's id, with which containers are labelled.
        recipe: How to build the image, in place of `config.image`.
        mounts: Host paths to mount read-only, by the place where a job should find them.
        lease: The caller's lease, for `remove_containers`.

    Raises:
        SandboxDown: No engine answers, or the image cannot be pulled.
        InputError: The image cannot be built.
    """

    def __init__(
        self,
        config: SandboxConfig,
        project: str,
        recipe: ImageRecipe | None = None,
        mounts: Mapping[str, Path] | None = None,
        lease: str = "",
    ) -> None:
        self._config, self._labels = config, {LABEL: project, LEASE_LABEL: lease}
        # A relative place is inside each job's own copy, which links to a fixed one.
        places = {
            source: place if place.startswith("/") else f"/.mounts/{number}"
            for number, (place, source) in enumerate((mounts or {}).items())
        }
        try:
            self._client = client = docker.from_env(max_pool_size=2 * config.concurrency + 4)
            image = (
                build_image(client, recipe, self._labels)
                if recipe
                else ensure_image(client, config.image)
            )
            python_image = (
                None
                if guest_volume.can_copy_host_python(client)
                else ensure_image(client, default_image())
            )
            self._volume = guest_volume.ensure_volume(client, image, python_image, self._labels)
            # Unlike its id, this is the same on every engine that has the image.
            layers = client.api.inspect_image(image)["RootFS"].get("Layers")
            self.contents = recipe.tag if recipe else digest(layers)
        except ENGINE_ERRORS as error:
            raise SandboxDown(f"No Docker engine answers ({cause_of(error)}).") from None
        self.traits = Traits("docker", image, guest_volume.PYTHON, places)

    def close(self) -> None:
        self._client.close()

    def start(self) -> "_Container":
        config = self._config
        try:
            container = self._client.containers.create(
                self.traits.identity,
                entrypoint=[*self.traits.python, "-m", "sgpo.sandbox.guest"],
                labels=self._labels,
                # The guest ends when its input does, and then the engine removes the container.
                stdin_open=True,
                auto_remove=True,
                network_mode="none",
                user="65534:65534",
                read_only=True,
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                mem_limit=f"{config.memory_megabytes}m",
                memswap_limit=f"{config.memory_megabytes}m",
                pids_limit=config.processes,
                tmpfs={"/tmp": f"exec,mode=1777,size={config.memory_megabytes // 2}m"},
                volumes=[f"{self._volume}:{guest_volume.MOUNT}:ro"],
                mounts=[
                    Mount(place, str(source), "bind", read_only=True)
                    for source, place in self.traits.places.items()
                ],
                working_dir="/",
                environment={"TMPDIR": "/tmp"},
                log_config=LogConfig(type="none"),  # the streams carry task content
                healthcheck={"test": ["NONE"]},
                init=False,
                use_config_proxy=False,
            )
            return _Container(container)
        except ENGINE_ERRORS as error:
            raise SandboxDown(f"Docker could not start a container ({cause_of(error)}).") from None


def remove_containers(leases: Collection[str]) -> int | None:
    """Remove the containers of these leases. Return how many, or None if no engine answers.

    One that had started ends by itself. This is for those that never did, and those that hang.
    """
    removed = 0
    try:
        with contextlib.closing(docker.from_env()) as client:
            for lease in leases:
                labelled = {"label": f"{LEASE_LABEL}={lease}"}
                for container in client.api.containers(all=True, filters=labelled):
                    removed += 1
                    with contextlib.suppress(APIError):  # it is on its way out already
                        client.api.remove_container(container["Id"], force=True, v=True)
    except ENGINE_ERRORS:
        return None
    return removed


class _Container:
    def __init__(self, container: Any) -> None:
        self._container = container
        self._errors = b""
        self._closing, self._reading = threading.Lock(), threading.Lock()
        self._attached: Any = None
        try:
            streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
            self._attached = container.attach_socket(params=streams)
            self._socket = getattr(self._attached, "_sock", self._attached)
            self._socket.settimeout(None)
            container.start()
        except BaseException:
            self.close()
            raise

    def chunks(self) -> Iterator[bytes]:
        frames = frames_iter(self._attached, tty=False)
        while frame := self._next(frames):
            if frame[0] == STDOUT:
                yield frame[1]
            else:
                self._errors = (self._errors + frame[1])[-1_000:]

    def _next(self, frames: Iterator[tuple[int, bytes]]) -> tuple[int, bytes] | None:
        with self._reading, contextlib.suppress(SocketError):
            return next(frames, None) if self._container else None
        return None

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def close(self) -> None:
        with self._closing:
            container, self._container = self._container, None
            if not container:
                return
            if self._attached:
                with contextlib.suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                # Closed under a thread that is polling it, a socket would leave that thread asleep.
                with self._reading:
                    self._attached._response.close()
            with contextlib.suppress(*ENGINE_ERRORS):
                container.remove(force=True, v=True)
            with contextlib.suppress(*ENGINE_ERRORS):  # the engine may be removing it already
                container.wait(condition="removed", timeout=20)

    def stderr_tail(self) -> str:
        return self._errors.decode(errors="replace").strip()
