"""Guesses about a folder's prompts: the patterns for `harness.agents`, and the routing file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from sgpo.errors import InputError
from sgpo.harness.formats.detect import DATA, SOURCES, format_of, source_format_of
from sgpo.harness.formats.finder import Finder
from sgpo.harness.formats.frameworks import PROMPT_NAME, is_prose
from sgpo.harness.formats.prompt_file import TEMPLATE_SUFFIXES
from sgpo.harness.routing import parse_routing
from sgpo.harness.tree import matches
from sgpo.setup.sources import Sources
from sgpo.tasks.columns import TARGET_NAMES

PROMPT_SUFFIXES = (".md", ".txt", ".prompt", ".tmpl", *TEMPLATE_SUFFIXES)
_NOTES = ("CLAUDE.md", "AGENTS.md")
_READS_NOTES = re.compile(r"CLAUDE\.md|AGENTS\.md|\b(claude|codex)\s|claude_agent_sdk")
_MAY_HOLD_PROMPTS = re.compile(r"prompt|instruction|system|tool|agent|BaseModel|invoke|role", re.I)
_PROMPT_PLACE = re.compile(r"prompt|instruction", re.I)
_NOT_THE_APP = re.compile(r"(^|/)(\.github|\.cursor|\.vscode|docs?|evals?|locales?|i18n)/")
_NO_PROMPT = re.compile(r"(readme|changelog|licen[sc]e|contributing|requirements|todo)\b", re.I)
_PROMPT_KEY = re.compile(r"template|persona|^(content|human|user)$", re.I)
LEAST_WORDS = 6  # in a text that only its file's name marks as a prompt


def find_agents(sources: Sources, command: str) -> tuple[list[str], list[str]]:
    """Return patterns for `harness.agents`, and the files left out as notes for developers.

    A folder of agents gets a glob, so that an edit can add an agent to it. CLAUDE.md and AGENTS.md
    count as agents only if there are no others, or if the harness seems to read them.
    """
    code = dict(_findings(sources))
    used = {word for f in code.values() for use in f.uses if use.is_prompt for word in use.words}
    offered = {name for finder in code.values() for name in finder.offered}
    patterns: dict[str, None] = {}
    for path, text in sources.items():
        with suppress(InputError):  # a file that does not parse is no agent of ours
            if path in code:
                patterns |= dict.fromkeys(_in_source(path, code[path], used, offered))
            elif path.endswith(tuple(DATA)):
                patterns |= dict.fromkeys(_in_data(path, text))
            else:
                patterns |= dict.fromkeys(_as_prompt_file(PurePosixPath(path), sources, used))
    own = [p for p in patterns if not p.endswith((*_NOTES, "SKILL.md")) and ".claude/" not in p]
    scripts = (text for path, text in sources.items() if path.endswith((*SOURCES, ".sh")))
    read = any(map(_READS_NOTES.search, [f"{command} ", *scripts]))
    notes = [p for p in patterns if p.endswith(_NOTES) and own and not read]
    return [pattern for pattern in patterns if pattern not in notes], notes


def find_routing(sources: Sources) -> str | None:
    """Return the path of a valid routing file, if the folder has one."""
    for path in ("routing.yaml", "routing.yml"):
        with suppress(InputError, KeyError):
            parse_routing(sources[path], path)
            return path
    return None


def _findings(sources: Sources) -> Iterator[tuple[str, Finder]]:
    for path, text in sources.items():
        is_code = path.endswith(SOURCES) and not _NOT_THE_APP.search(path)
        if is_code and _MAY_HOLD_PROMPTS.search(f"{path} {text}"):
            with suppress(InputError):
                yield path, source_format_of(path).findings(path, text)


def _in_source(path: str, finder: Finder, used: set[str], offered: set[str]) -> Iterator[str]:
    """Yield the file if it passes prompts to a framework, and its other texts by their places."""
    if any(found.is_passed for found in finder.found.values()):
        yield path
    for place, found in finder.found.items():
        keys, text = place.partition("#")[0].split("."), found.literal.text
        if found.is_passed:
            continue
        if found.describes:
            is_wanted = found.is_offered or keys[0] in offered
        else:
            is_named = any(map(PROMPT_NAME.search, keys)) or (
                found.is_global and keys[-1] in used and _is_long(text)
            )
            in_prompts = found.is_global and bool(_PROMPT_PLACE.search(path)) and _is_long(text)
            is_wanted = (is_named or in_prompts) and is_prose(re.sub(r"\$?\{.*?\}", "", text))
        if is_wanted:
            yield f"{path}:{place}"


def _in_data(path: str, text: str) -> Iterator[str]:
    file = PurePosixPath(path)
    if _NOT_THE_APP.search(path):
        return
    if file.suffix in (".yaml", ".yml") and re.search(
        r"(?m)^\s+(backstory|expected_output):", text
    ):
        yield from (path for _ in format_of(path).read(path, text, "")[:1])
        return
    if not re.search(r"prompt|instruction|system", f"{path} {text}", re.I):
        return
    values = DATA[file.suffix].values(path, text)
    # Records that have a target are tasks, wherever the list of them is.
    records = {v.keys[:-1] for v in values if str(v.keys[-1]).lower() in TARGET_NAMES}
    for value in values:
        keys = [key for key in value.keys if isinstance(key, str)]
        in_a_record = isinstance(value.keys[0], int) or any(
            value.keys[: len(record)] == record
            for record in records
            if record and isinstance(record[-1], int)
        )
        named = any(map(PROMPT_NAME.search, keys[-2:])) and keys[-1] != "description"
        by_file = _PROMPT_PLACE.search(path) and keys and keys[-1] != "description"
        hinted = by_file and (_is_long(value.text) or _PROMPT_KEY.search(keys[-1]))
        if (named or hinted) and not in_a_record and is_prose(value.text):
            yield f"{path}:{value.place}"


def _as_prompt_file(file: PurePosixPath, sources: Sources, used: set[str]) -> list[str]:
    path, folders = str(file), file.parent.parts
    if ".claude/agents/" in path and file.suffix == ".md":
        return [path[: path.index(".claude/agents/")] + ".claude/agents/**/*.md"]
    if file.name in ("SKILL.md", *_NOTES):
        return [path]
    if (
        file.suffix not in PROMPT_SUFFIXES
        or _NO_PROMPT.match(file.name)
        or _NOT_THE_APP.search(path)
    ):
        return []
    if folders and folders[-1] in ("prompts", "agents"):
        glob = f"{file.parent}/*{file.suffix}"
        names = (PurePosixPath(other).name.lower() for other in sources if matches(glob, other))
        has_strays = any(_NO_PROMPT.match(name) and "readme" not in name for name in names)
        return [path if has_strays else glob]
    is_named = PROMPT_NAME.search(file.name.partition(".")[0]) or "prompts" in folders
    is_read = used >= set(re.findall(r"\w+", file.name)) and is_prose(sources[path])
    return [path] if is_named or is_read or file.suffix == ".prompt" else []


def _is_long(text: str) -> bool:
    return len(text.split()) >= LEAST_WORDS
