"""The likeliest way into a harness."""

import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from sgpo.setup.entries import Entry, Rank
from sgpo.setup.entries.functions import function_entries
from sgpo.setup.entries.python_app import PythonApp
from sgpo.setup.entries.servers import node_servers, python_servers
from sgpo.setup.sources import Sources
from sgpo.tasks.columns import Columns

RUNNERS = {
    ".py": "python",
    ".js": "node",
    ".mjs": "node",
    ".sh": "sh",
    ".rb": "ruby",
    ".pl": "perl",
}
ENTRY_NAMES = ("main", "app", "agent", "run", "harness", "index", "cli", "bot", "server", "graph")


def find_entry(sources: Sources, columns: Columns | None, given: dict[str, str]) -> Entry | None:
    """Return the likeliest entry, or None if there is none.

    `given` may hold the user's own command, function or server. What goes with it is still guessed.
    """
    app = PythonApp(sources)
    found = [
        *_scripts(sources),
        *python_servers(app, columns),
        *node_servers(sources, columns),
        *function_entries(app, columns),
    ]
    # Of several objects in one file, the last is as a rule the one that uses the others.
    objects = [entry for entry in reversed(found) if entry.rank == Rank.OBJECT]
    entries = sorted([*objects, *found], key=_likelihood)
    if not given:
        return next(iter(entries), None)
    ((way, text),) = given.items()
    fitting = (
        e for e in entries if way in e.settings and (way == "server" or _alike(e, way, text))
    )
    entry = next(fitting, Entry(Rank.DECLARED, "", {}))
    return entry._replace(settings=entry.settings | given)


def _alike(entry: Entry, way: str, text: str) -> bool:
    return bool(
        entry.settings[way].replace(".ainvoke", ".invoke") == text.replace(".ainvoke", ".invoke")
    )


def _likelihood(entry: Entry) -> tuple[int, ...]:
    stem = PurePosixPath(entry.path).stem
    usual = ENTRY_NAMES.index(stem) if stem in ENTRY_NAMES else len(ENTRY_NAMES)
    return entry.rank, entry.path.count("/"), usual


def _scripts(sources: Sources) -> Iterator[Entry]:
    """Yield the scripts at the top that read standard input."""
    for path, text in sources.items():
        if "/" not in path and (runner := RUNNERS.get(PurePosixPath(path).suffix)):
            settings = {"command": f"{runner} {shlex.quote(path)}"}
            if (
                re.search(r"(?i)\bstdin\b|\$\(cat\)|readFileSync\(0|^read ", text)
                and "readline" not in text
            ):
                yield Entry(Rank.READS_INPUT, path, settings)
            elif re.search(r"\binput\(\)", text):  # one with a prompt would print it as the answer
                yield Entry(Rank.ASKS_FOR_INPUT, path, settings)
