"""Guesses about a folder: its agents, command, models and dependencies."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

from sgpo.errors import InputError
from sgpo.harness.formats.detect import format_of
from sgpo.harness.formats.python_source import likely_prompts
from sgpo.harness.routing import parse_routing

Sources = dict[str, str]  # text files, by path
PROMPT_SUFFIXES = (".md", ".txt", ".prompt", ".j2", ".jinja", ".jinja2", ".tmpl")
RUNNERS = {
    ".py": "python",
    ".js": "node",
    ".mjs": "node",
    ".sh": "sh",
    ".rb": "ruby",
    ".pl": "perl",
}
ENTRY_NAMES = ("main", "app", "agent", "run", "harness", "index", "cli", "bot")
_TESTS = re.compile(r"(^|/)(tests?/|test_[^/]*$|conftest\.py$)")
_NAME = r"([a-z][\w/:-]*(?:\d|embed)[\w./:-]*)"
_MODEL = re.compile(
    rf"""\b(?:\w*model(?:_name|_id)?|llm)["']?\s*(?:=>|[=:,])\s*["']{_NAME}["']"""
    rf"|^\s+llm: +{_NAME}$",
    re.I | re.M,
)
_VENDORS = {"claude": "anthropic", "gemini": "gemini", "mistral": "mistral", "deepseek": "deepseek"}
_NOTES = ("CLAUDE.md", "AGENTS.md")


def find_agents(sources: Sources, command: str) -> tuple[list[str], list[str]]:
    """Return patterns for `harness.agents`, and the files left out as notes for developers.

    A folder of agents gets a glob, so that an edit can add an agent to it. CLAUDE.md and AGENTS.md
    count as agents only if there are no others, or if the harness seems to read them.
    """
    patterns: dict[str, None] = {}
    for path, text in sorted(sources.items()):
        with suppress(InputError):  # a file that does not parse is no agent of ours
            patterns |= dict.fromkeys(_patterns(PurePosixPath(path), text))
    own = [p for p in patterns if not p.endswith((*_NOTES, "SKILL.md")) and ".claude/" not in p]
    code = " ".join([command, *_code(sources)])
    read = re.search(r"CLAUDE\.md|AGENTS\.md|\b(claude|codex)\s|claude_agent_sdk", code + " ")
    notes = [p for p in patterns if p.endswith(_NOTES) and own and not read]
    return [pattern for pattern in patterns if pattern not in notes], notes


def _code(sources: Sources) -> list[str]:
    kinds = (*RUNNERS, ".ts", "agents.yaml")
    return [
        text for path, text in sources.items() if path.endswith(kinds) and not _TESTS.search(path)
    ]


def _patterns(file: PurePosixPath, text: str) -> list[str]:
    """Return the entries of `harness.agents` that one file calls for."""
    path, folders = str(file), file.parent.parts
    if ".claude/agents/" in path and file.suffix == ".md":
        return [path[: path.index(".claude/agents/")] + ".claude/agents/**/*.md"]
    if file.name in ("SKILL.md", "CLAUDE.md", "AGENTS.md"):
        return [path]
    if _TESTS.search(path) or file.stem.lower() == "readme":
        return []
    if file.suffix in (".yaml", ".yml") and file.stem in ("agents", "tasks"):
        is_crew = re.search(r"(?m)^\s+(backstory|expected_output):", text)
        return [path] if is_crew and format_of(path).read(path, text, "") else []
    if file.suffix == ".py" and re.search(r"prompt|instruction|system", text, re.I):
        named = [f"{path}:{place}" for place in likely_prompts(path, text)]
        return [path, *named] if format_of(path).read(path, text, "") else named
    if file.suffix in PROMPT_SUFFIXES and folders and folders[-1] in ("prompts", "agents"):
        return [f"{file.parent}/*{file.suffix}"]
    is_named = re.search(r"prompt|instruction|^system$", file.stem, re.I) or "prompts" in folders
    is_prompt = file.suffix == ".prompt" or (file.suffix in PROMPT_SUFFIXES and is_named)
    return [path] if is_prompt else []


def find_routing(sources: Sources) -> str | None:
    """Return the path of a valid routing file, if the folder has one."""
    for path in ("routing.yaml", "routing.yml"):
        with suppress(InputError, KeyError):
            parse_routing(sources[path], path)
            return path
    return None


def find_command(sources: Sources) -> str | None:
    """Guess the harness's command from its scripts' names, and which of them read input."""
    scripts = [PurePosixPath(p) for p in sources if "/" not in p and not _TESTS.search(p)]
    scripts = [script for script in scripts if script.suffix in RUNNERS]
    usual = [script for name in ENTRY_NAMES for script in scripts if script.stem == name]
    reading = [s for s in scripts if re.search(r"stdin|input\(|\$\(cat", sources[str(s)], re.I)]
    likely = [script for script in usual if script in reading] or usual
    if not likely and len(reading) == 1:
        likely = reading
    return f"{RUNNERS[likely[0].suffix]} {likely[0]}" if likely else None


def find_models(sources: Sources) -> list[str]:
    """Return the model names in the harness's code, commonest first and embeddings last."""
    names = ["".join(found) for text in _code(sources) for found in _MODEL.findall(text)]
    return sorted(dict.fromkeys(names), key=lambda name: ("embed" in name, -names.count(name)))


def with_provider(model: str) -> str:
    """Return a model's litellm name, which starts with its provider."""
    vendor = _VENDORS.get(model.partition("-")[0], "openai")
    return model if "/" in model else f"{vendor}/{model}"


def find_dependencies(sources: Sources) -> dict[str, str]:
    """Return the `[sandbox]` key and file that install what the harness needs."""
    if "Dockerfile" in sources:
        return {"dockerfile": "Dockerfile"}
    if "requirements.txt" in sources:
        return {"requirements": "requirements.txt"}
    declared = re.search(r"(?m)^dependencies\s*=", sources.get("pyproject.toml", ""))
    return {"requirements": "pyproject.toml"} if declared else {}
