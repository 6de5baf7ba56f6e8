"""Which format a file has."""

from sgpo.harness.formats import AgentFormat, NoPrompt
from sgpo.harness.formats.json_file import JsonFile
from sgpo.harness.formats.keyed import KeyedFile
from sgpo.harness.formats.prompt_file import NOT_WHOLE, PromptFile
from sgpo.harness.formats.source_file import SourceFile
from sgpo.harness.formats.toml_file import TomlFile
from sgpo.harness.formats.yaml_file import YamlFile

SOURCES = (".py", ".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
DATA: dict[str, KeyedFile] = {
    ".yaml": YamlFile(),
    ".yml": YamlFile(),
    ".json": JsonFile(),
    ".toml": TomlFile(),
}
_OTHER_CODE = (
    ".bash", ".c", ".cc", ".cfg", ".clj", ".cpp", ".cs", ".dart", ".ex", ".exs", ".go", ".h", ".hs",
    ".ini", ".ipynb", ".java", ".jl", ".json5", ".jsonc", ".kt", ".lock", ".lua", ".php", ".pl",
    ".pm", ".ps1", ".pyi", ".r", ".rb", ".rs", ".scala", ".sh", ".sql", ".svelte", ".swift", ".vue",
)  # fmt: skip


def format_of(path: str) -> AgentFormat:
    """Return the format for a file, going by its suffix.

    Raises:
        NoPrompt: It is code or data of a kind that sgpo cannot parse.
    """
    if path.lower().endswith(SOURCES):
        return source_format_of(path)
    for suffix, data_format in DATA.items():
        if path.lower().endswith(suffix):
            return data_format
    if not is_prompt_file(path):
        raise NoPrompt(f"{path} is code or data in which sgpo cannot find prompts. {NOT_WHOLE}")
    return PromptFile()


def source_format_of(path: str) -> SourceFile:
    """Return the format for a file with one of the suffixes in `SOURCES`. Parsers import slowly."""
    if path.lower().endswith(".py"):
        from sgpo.harness.formats.python_source import PythonSource  # noqa: PLC0415

        return PythonSource()
    from sgpo.harness.formats.script_source import ScriptSource  # noqa: PLC0415

    return ScriptSource()


def is_prompt_file(path: str) -> bool:
    """Return whether a file is one whole prompt, and neither code nor data.

    Only such agents can be added or removed: the others are wired in by code.
    """
    return not path.lower().endswith((*SOURCES, *DATA, *_OTHER_CODE))
