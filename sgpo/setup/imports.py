"""Which source files an entry point imports, directly or not."""

import ast
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from sgpo.harness.formats.detect import SOURCES
from sgpo.setup.sources import Sources, folder_of

_SPECIFIER = re.compile(r"""(?:\bfrom|\bimport|\brequire)\s*\(?\s*['"]([^'"\n]+)['"]""")
_DYNAMIC = re.compile(r"import_module\(|__import__\(|pkgutil|\bimport\(\s*[^\s'\"]|readdirSync")


def imported_by(entry: str, sources: Sources) -> set[str] | None:
    """Return the entry and the files that it imports, or None if it chooses some as it runs."""
    reached, waiting = set[str](), [entry]
    while waiting:
        if (path := waiting.pop()) in reached:
            continue
        if _DYNAMIC.search(sources[path]):
            return None
        reached.add(path)
        read = _python_imports if path.endswith(".py") else _script_imports
        for homes, name in read(path, sources[path], folder_of(entry)):
            waiting += _files_for(name, homes, path.endswith(".py"), sources)
    return reached


def _python_imports(path: str, text: str, start: str) -> Iterator[tuple[list[str], str]]:
    """Yield the folders to look in, and the name, for each module and each package above it."""
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(text.removeprefix("\ufeff"))):
            if not isinstance(node, (ast.Import, ast.ImportFrom)):
                continue
            homes, above = ["", "src/", start, folder_of(path)], ""
            if isinstance(node, ast.ImportFrom):
                above = f"{node.module}." if node.module else ""
                homes = [folder_of(path) + "../" * (node.level - 1)] if node.level else homes
            for parts in (f"{above}{alias.name}".split(".") for alias in node.names):
                yield from ((homes, "/".join(parts[: n + 1])) for n in range(len(parts)))


def _script_imports(path: str, text: str, start: str) -> Iterator[tuple[list[str], str]]:
    for name in _SPECIFIER.findall(text):
        homes = [folder_of(path)] if name.startswith(".") else ["", "src/"]
        yield homes, re.sub(r"^[@~#]/|\.[cm]?[jt]sx?$", "", name)


def _files_for(name: str, homes: list[str], is_python: bool, sources: Sources) -> list[str]:
    """Return the files that a name stands for: in the first home that has any, or else anywhere."""
    scripts = [end for suffix in SOURCES[1:] for end in (suffix, f"/index{suffix}")]
    ends = [".py", "/__init__.py"] if is_python else scripts
    for home in homes:
        paths = (posixpath.normpath(f"{home}{name}{end}") for end in ends)
        if found := [path for path in paths if path in sources]:
            return found
    anywhere = tuple(f"/{name}{end}" for end in ends)
    return [path for path in sources if path.endswith(anywhere)]
