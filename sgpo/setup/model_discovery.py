"""Guesses about the models that a harness calls."""

import re

from sgpo.harness.formats.detect import SOURCES
from sgpo.setup.sources import Sources

_CODE = (*SOURCES, ".sh", ".rb", ".pl", "agents.yaml")
_NAME = r"([a-z][\w/:-]*(?:\d|embed)[\w./:-]*)"
_PREFIX = r"(?:openai|anthropic|google)[\w-]*:"  # as Pydantic AI and LangChain write a provider
_MODEL = re.compile(
    rf"""["']{_PREFIX}{_NAME}["'](?!\s*:)"""  # a key is in a table of models
    rf"""|\b(?:\w*model(?:_name|_id)?|llm)["']?\s*(?:=>|[=:,])\s*["'](?:{_PREFIX})?{_NAME}["']"""
    rf"""|\b(?:\w*model|openai|anthropic)\(\s*["'](?:{_PREFIX})?{_NAME}["']"""
    rf"|^\s+llm: +{_NAME}$",
    re.I | re.M,
)
_RUNS_LOCALLY = re.compile(r"sentence-transformers|MiniLM|mpnet|bge-|cross-encoder", re.I)
_VENDORS = {"claude": "anthropic", "gemini": "gemini", "mistral": "mistral", "deepseek": "deepseek"}


def find_models(sources: Sources) -> list[str]:
    """Return the model names in the harness's code, commonest first and embeddings last."""
    code = (text for path, text in sources.items() if path.endswith(_CODE))
    names = ["".join(found) for text in code for found in _MODEL.findall(text)]
    names = [name for name in names if not _RUNS_LOCALLY.search(name)]
    return sorted(dict.fromkeys(names), key=lambda name: ("embed" in name, -names.count(name)))


def with_provider(model: str) -> str:
    """Return a model's litellm name, which starts with its provider."""
    if model.startswith("models/"):
        return f"gemini/{model.removeprefix('models/')}"
    vendor = _VENDORS.get(model.partition("-")[0], "openai")
    return model if "/" in model else f"{vendor}/{model}"
