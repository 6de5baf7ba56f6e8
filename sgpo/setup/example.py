"""Copying an example. Any folder of `sgpo_targets` that holds an sgpo.toml is one."""

import shutil
from importlib.resources import files
from pathlib import Path

from sgpo.errors import InputError
from sgpo.store.capture import is_private


def copy_example(name: str, folder: Path) -> str:
    """Copy an example into `folder`, except its sgpo.toml, and return that file's text.

    Raises:
        InputError: There is no such example, or one of its files exists already.
    """
    configs = Path(str(files("sgpo_targets"))).glob("*/sgpo.toml")
    examples = {file.parent.name.replace("_", "-"): file.parent for file in configs}
    if name not in examples:
        raise InputError(
            f"There is no example {name!r}. Use one of: {', '.join(sorted(examples))}."
        )
    found = (
        file.relative_to(examples[name]) for file in examples[name].rglob("*") if file.is_file()
    )
    paths = sorted(path.as_posix() for path in found if not is_private(path.as_posix()))
    paths.remove("sgpo.toml")
    if taken := [path for path in paths if (folder / path).exists()]:
        raise InputError(
            f"{folder / taken[0]} exists already, so nothing was written. "
            f"Name a new folder: sgpo init DIR --example {name}"
        )
    try:
        for path in paths:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(examples[name] / path, folder / path)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name another folder.") from None
    return (examples[name] / "sgpo.toml").read_text(encoding="utf-8")
