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
    *(
        f"sandbox/{m}.py"
        for m in ("guest", "guest_files", "guest_processes", "guest_tools", "wire")
    ),
    "sandbox/interpreter.py",
)


def can_copy_host_python(client: DockerClient) -> bool:
    same_machine = client.info()["Architecture"] == platform.machine()
    usual_layout = Path(sysconfig.get_path("stdlib")).parent.name == "lib"
    return sys.platform == "linux" and same_machine and usual_layout and bool(shutil.which("ldd"))


def ensure_volume(
    client: DockerClient, image: str, python_image: str | None, labels: dict[str, str]
) -> str:
    """The volume's name. Its interpreter comes from `python_image`, or else from this process."""
    sources = [(_PACKAGE / module).read_text() for module in _MODULES]
    origin = python_image or sys.version
    volume = f"sgpo-kit-{digest(origin, ruamel.yaml.__version__, sources)[:12]}"
    with (
        _alone(),
        _holder(client, python_image or image, volume, labels) as holder,
    ):
        try:
            b"".join(holder.get_archive(f"{MOUNT}/~complete")[0])
        except NotFound:
            _fill(holder, from_host=python_image is None)
    return volume


@contextmanager
def _alone() -> Iterator[None]:
    """Locks the folder, since a lock file in it would belong to the first user who ran sgpo."""
    folder = os.open(tempfile.gettempdir(), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


@contextmanager
def _holder(
    client: DockerClient, image: str, volume: str, labels: dict[str, str]
) -> Iterator[Container]:
    """A volume can only be reached through a container."""
    client.volumes.create(volume, labels={"sgpo.kit": "1"})
    holder = client.containers.create(
        image,
        entrypoint=["python3", f"{MOUNT}/site/sgpo/sandbox/interpreter.py", MOUNT],
        volumes=[f"{volume}:{MOUNT}"],
        labels=labels,
        network_mode="none",
        user="0",
    )
    try:
        yield holder
    finally:
        holder.remove(force=True, v=True)


def _fill(holder: Container, from_host: bool) -> None:
    with tempfile.TemporaryDirectory() as kit:
        site = Path(kit, "site")
        for module in _MODULES:
            copy = site / "sgpo" / module
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.with_name("__init__.py").touch()
            shutil.copy(_PACKAGE / module, copy)
        unbuilt = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(ruamel.yaml.__file__).parent, site / "ruamel/yaml", ignore=unbuilt)
        if from_host:
            script = _PACKAGE / "sandbox/interpreter.py"
            subprocess.run([sys.executable, "-I", script, kit], check=True)
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for entry in sorted(Path(kit).iterdir()):
                tar.add(entry, entry.name, filter=_readable)
    holder.put_archive(MOUNT, archive.getvalue())
    if not from_host:
        holder.start()
        if holder.wait()["StatusCode"]:
            said = holder.logs().decode(errors="replace")[-500:]
            raise InputError(f"Python could not be copied from its image: {said}")


def _readable(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mode, entry.uid, entry.gid = 0o755, 0, 0
    return entry
