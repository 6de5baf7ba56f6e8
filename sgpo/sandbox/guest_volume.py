"""A Docker volume with the guest and an interpreter for it, since an image may have no Python."""

import fcntl
import io
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ruamel.yaml
from docker import DockerClient
from docker.errors import NotFound
from docker.models.containers import Container

from sgpo.common.seeds import digest
from sgpo.errors import InputError

MOUNT = "/.sgpo"
PYTHON = [
    *(f"{MOUNT}/lib/ld.so", "--library-path", f"{MOUNT}/lib", f"{MOUNT}/bin/python"),
    *("-I", "-S", "-X", "utf8"),
]
_PACKAGE = Path(__file__).parents[1]
_MODULES = (
    "errors.py",
    *(f"harness/{m}.py" for m in ("examples", "tools", "markdown", "routing", "runtime")),
    *(f"harness/{m}.py" for m in ("bank", "memory", "episode", "tree", "yaml_text")),
    *(f"sandbox/{m}.py" for m in ("guest", "interpreter", "wire")),
    *(f"sandbox/guest_{m}.py" for m in ("channels", "disk", "files", "function", "job")),
    *(f"sandbox/guest_{m}.py" for m in ("processes", "request", "resident", "tools", "watch")),
)


def can_copy_host_python(client: DockerClient) -> bool:
    """Return whether this process's interpreter could run in the engine's containers."""
    same_machine = client.info()["Architecture"] == platform.machine()
    usual_layout = Path(sysconfig.get_path("stdlib")).parent.name == "lib"
    return sys.platform == "linux" and same_machine and usual_layout and bool(shutil.which("ldd"))


def ensure_volume(
    client: DockerClient, image: str, python_image: str | None, labels: dict[str, str]
) -> str:
    """Return the name of the volume for this version of the guest, filling it if it is new.

    Args:
        client: The Docker engine.
        image: Any image that the engine has, since only a container can reach a volume.
        python_image: The image whose interpreter is copied, or None for this process's.
        labels: For that container.

    Raises:
        InputError: Python could not be copied from `python_image`.
    """
    sources = [(_PACKAGE / module).read_text() for module in _MODULES]
    origin = python_image or sys.version
    volume = f"sgpo-kit-{digest(origin, ruamel.yaml.__version__, sources)[:12]}"
    with (
        _machine_lock(),
        _container_with_volume(client, python_image or image, volume, labels) as container,
    ):
        try:
            b"".join(container.get_archive(f"{MOUNT}/~complete")[0])
        except NotFound:
            _fill(container, from_host=python_image is None)
    return volume


@contextmanager
def _machine_lock() -> Iterator[None]:
    """Keep other sgpo processes from filling a volume meanwhile.

    The lock is on the folder, since a lock file would belong to the first user who ran sgpo.
    """
    folder = os.open(tempfile.gettempdir(), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


@contextmanager
def _container_with_volume(
    client: DockerClient, image: str, volume: str, labels: dict[str, str]
) -> Iterator[Container]:
    """Create a container that mounts the volume, and that copies its Python there if started."""
    client.volumes.create(volume, labels={"sgpo.kit": "1"})
    container = client.containers.create(
        image,
        entrypoint=["python3", f"{MOUNT}/site/sgpo/sandbox/interpreter.py", MOUNT],
        volumes=[f"{volume}:{MOUNT}"],
        labels=labels,
        network_mode="none",
        user="0",
    )
    try:
        yield container
    finally:
        container.remove(force=True, v=True)


def _fill(container: Container, from_host: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder, "site")
        for module in _MODULES:
            copy = site / "sgpo" / module
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.with_name("__init__.py").touch()
            shutil.copy(_PACKAGE / module, copy)
        unbuilt = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(ruamel.yaml.__file__).parent, site / "ruamel/yaml", ignore=unbuilt)
        if from_host:
            script = _PACKAGE / "sandbox/interpreter.py"
            subprocess.run([sys.executable, "-I", script, folder], check=True)
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for entry in sorted(Path(folder).iterdir()):
                tar.add(entry, entry.name, filter=_readable)
    container.put_archive(MOUNT, archive.getvalue())
    if not from_host:
        container.start()
        if container.wait()["StatusCode"]:
            output = container.logs().decode(errors="replace")[-500:]
            raise InputError(f"Python could not be copied from its image: {output}")


def _readable(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mode, entry.uid, entry.gid = 0o755, 0, 0
    return entry
