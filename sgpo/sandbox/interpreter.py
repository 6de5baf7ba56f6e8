"""`python interpreter.py FOLDER` copies the running Python there, to run in any Linux image.

The copy holds the dynamic loader and every library it needs, so it asks nothing of the image: not
even a C library. FOLDER/site already holds the guest's modules. Standard library only.
"""

import compileall
import glob
import os
import py_compile
import re
import shutil
import subprocess
import sys
import sysconfig

# Large, or heavy with libraries of their own, and never imported in the guest.
UNUSED = (
    "site-packages", "dist-packages", "test", "__pycache__", "config-*", "idlelib", "tkinter",
    "turtledemo", "ensurepip", "lib2to3", "pydoc_data", "unittest", "distutils", "asyncio",
    "sitecustomize.py", "_tkinter*", "_sqlite3*", "_ssl*", "_hashlib*", "_curses*", "_dbm*",
    "_gdbm*", "readline*", "nis.*", "_test*", "_crypt*", "_uuid*",
)  # fmt: skip


def copy_interpreter(folder: str) -> None:
    """Copy this Python, its standard library and the shared libraries that they need."""
    library = f"{folder}/lib/python{sys.version_info.major}.{sys.version_info.minor}"
    shutil.rmtree(f"{folder}/lib", ignore_errors=True)  # what an interrupted copy left
    shutil.copytree(sysconfig.get_path("stdlib"), library, ignore=shutil.ignore_patterns(*UNUSED))
    os.makedirs(f"{library}/lib-dynload", exist_ok=True)
    for package in os.listdir(f"{folder}/site"):
        shutil.move(f"{folder}/site/{package}", library)
    os.makedirs(f"{folder}/bin", exist_ok=True)
    executable = os.path.realpath(sys.executable)
    shutil.copy(executable, f"{folder}/bin/python")

    extensions = glob.glob(f"{sysconfig.get_path('stdlib')}/lib-dynload/*.so")
    kept = [file for file in extensions if os.path.exists(f"{library}/lib-dynload/{_name(file)}")]
    for binary in (executable, *kept):
        needs = subprocess.run(["ldd", binary], capture_output=True, text=True, check=False).stdout
        for file in re.findall(r"(/\S+) \(0x", needs):
            name = "ld.so" if _name(file).startswith("ld-") else _name(file)
            shutil.copy(file, f"{folder}/lib/{name}")
    # The copy is mounted read-only, so nothing can be compiled later.
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(library, quiet=2, invalidation_mode=unchecked, stripdir=folder)


def _name(file: str) -> str:
    return os.path.basename(file)


if __name__ == "__main__":
    copy_interpreter(sys.argv[1])
    with open(f"{sys.argv[1]}/~complete", "w"):  # named to come last in an archive
        pass
