"""Which folder of a monorepo holds the app: one project, and whatever of the others it imports."""

import os
import posixpath
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from sgpo.harness.formats.detect import SOURCES
from sgpo.setup.entries.choose import find_entry
from sgpo.setup.prompt_discovery import find_agents
from sgpo.setup.sources import Sources, folder_of, within

_MARKERS = ("pyproject.toml", "requirements.txt", "setup.py", "package.json", "langgraph.json")


class App(NamedTuple):
    """An app's place. Each folder is "" or ends in a slash."""

    project: str  # where it starts
    folder: str  # the smallest that holds it whole
    parts: list[str]  # its project, and the folders that it imports from
    others: list[str]  # further projects that have prompts


def find_app(sources: Sources, hints: list[str], given: dict[str, str]) -> App:
    """Return the likeliest app.

    Args:
        sources: The repository's files.
        hints: Paths that the user named. A project that holds one is preferred.
        given: The user's own command, function or server, if any, to be run from the top.
    """
    roots = {"", *(folder_of(path) for path in sources if posixpath.basename(path) in _MARKERS)}
    own: dict[str, Sources] = {root: {} for root in sorted(roots)}
    for path, text in sources.items():
        root = max(filter(path.startswith, roots), key=len)
        own[root][path.removeprefix(root)] = text
    if len(roots) == 1:
        return App("", "", [""], [])
    prompts = {root: len(_own_prompts(files)) for root, files in own.items()}
    named = [word.partition(":")[0] for text in given.values() for word in text.split()]
    named += [f"{src}{name.replace('.', '/')}.py" for name in named for src in ("", "src/")]

    def parts(root: str) -> list[str]:
        return sorted({root, *_imported(sources, root, own[root], roots)})

    def likelihood(root: str) -> tuple[int, ...]:
        count = sum(prompts.get(part, 0) for part in parts(root))
        return (
            any(name in own[root] or name.removeprefix(root) in own[root] for name in named),
            bool(root) and any(hint.startswith(root) for hint in hints),
            bool(count),
            bool(count and find_entry(own[root], None, {})),
            count,
        )

    project = max(own, key=likelihood)
    needed = parts(project)
    if not any(prompts.get(part) for part in needed):  # they are read by a path, from anywhere
        needed = sorted({*needed, *(root for root in own if prompts[root])})
    from_the_top = any(name in sources for name in named)
    folder = "" if from_the_top else folder_of(os.path.commonprefix(needed))
    return App(project, folder, needed, [r for r in own if prompts[r] and r not in needed])


def files_of(app: App, sources: Sources) -> Sources:
    """Return the files under the app's folder, without those of the other apps."""
    others = tuple(other for other in app.others if not app.project.startswith(other))
    return within({p: text for p, text in sources.items() if not p.startswith(others)}, app.folder)


def _own_prompts(files: Sources) -> list[str]:
    """Return a project's patterns, without notes for coding agents, which any folder may have."""
    patterns = find_agents(files, "")[0]
    return [p for p in patterns if not re.search(r"(CLAUDE|AGENTS|SKILL)\.md$|\.claude/", p)]


def _imported(sources: Sources, root: str, files: Sources, roots: set[str]) -> Iterator[str]:
    """Yield the other projects, or "" for the top, from which a project's code imports."""
    inside = {part.removesuffix(".py") for path in files for part in path.split("/")}
    for path, text in files.items():
        if path.endswith(".py"):
            names = set(re.findall(r"(?m)^\s*(?:from|import) (\w+)", text))
            for name in names - inside - sys.stdlib_module_names:
                homes = ((r, f"{r}{src}{name}/") for r in roots - {root} for src in ("", "src/"))
                yield from (r for r, home in homes if _has_python(sources, home))
        elif path.endswith(SOURCES):
            for target in re.findall(r"""(?:from |require\()['"](\.\./[^'"]+)""", text):
                whole = posixpath.normpath(folder_of(root + path) + target)
                yield max(filter(whole.startswith, roots), key=len)


def _has_python(sources: Sources, folder: str) -> bool:
    return any(path.startswith(folder) and path.endswith(".py") for path in sources)
