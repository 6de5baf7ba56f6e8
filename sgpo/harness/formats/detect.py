"""Which format a file has."""

from sgpo.harness.formats import AgentFormat
from sgpo.harness.formats.crewai import CrewFile
from sgpo.harness.formats.prompt_file import PromptFile


def format_of(path: str) -> AgentFormat:
    """Return the format for a file, going by its suffix."""
    if path.endswith(".py"):
        from sgpo.harness.formats.python_source import PythonSource  # noqa: PLC0415 - slow

        return PythonSource()
    return PromptFile() if is_prompt_file(path) else CrewFile()


def is_prompt_file(path: str) -> bool:
    """Return whether a file is one whole prompt, and neither Python nor YAML.

    Only such agents can be added or removed: the others are wired in by code.
    """
    return not path.endswith((".py", ".yaml", ".yml"))
