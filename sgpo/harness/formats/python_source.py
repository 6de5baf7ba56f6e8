"""Prompts in Python source. Only a string literal's text can change, so no edit becomes code."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import libcst as cst

from sgpo.errors import InputError
from sgpo.harness.formats import Agent
from sgpo.harness.formats.literal_finder import Finder, Literal, is_prose, text_of
from sgpo.harness.formats.literal_text import (
    expressions_in,
    new_literal,
    parts_of,
    splice_text,
    units_of,
)
from sgpo.harness.tree import bom_of, newline_of

_UNREADABLE = (cst.ParserSyntaxError, cst.CSTValidationError, ValueError, KeyError, RecursionError)
_PROMPT_NAME = re.compile(r"prompt|instruction|^system(_message)?$", re.I)


class PythonSource:
    """An `AgentFormat` in which each agent is a string literal, and all the code is protected."""

    def read(self, path: str, source: str, place: str) -> list[Agent]:
        module, literals = _parsed(path, source)
        if place and place not in literals:
            raise InputError(
                f"{path} assigns no string literal to {place}. "
                f"It has: {', '.join(literals) or 'none'}. Correct harness.agents."
            )
        places = [place] if place else [p for p, found in literals.items() if found.is_passed]
        return [
            Agent(p if place else literals[p].name or p, path, p, text_of(module, literals[p].node))
            for p in places
        ]

    def write(self, source: str, agent: Agent, text: str) -> str:
        module, literals = _parsed(agent.path, source)
        node, newline = literals[agent.place].node, newline_of(source)
        parts = parts_of(node)
        units = units_of(module, parts)
        attempts: list[dict[cst.BaseExpression, str]] = [
            dict(zip(parts, splice_text(parts, units, text, newline), strict=True)),
            {node: new_literal(units, text, newline)},
        ]
        for sources in attempts:
            with suppress(InputError, *_UNREADABLE):
                edited = bom_of(source) + _replaced(module, sources)
                # Reading it back is the proof: the same code, and exactly this text.
                same_code = self.protected_parts(edited, [agent]) == self.protected_parts(
                    source, [agent]
                )
                if same_code and self.read(agent.path, edited, agent.place)[0].text == text:
                    return edited
        raise InputError(f"{agent.name} must keep its placeholders, exactly as they are written.")

    def protected_parts(self, source: str, agents: list[Agent]) -> object:
        module, literals = _parsed(agents[0].path, source)
        nodes = [literals[agent.place].node for agent in agents]
        code = [expressions_in(units_of(module, parts_of(node))) for node in nodes]
        return _replaced(module, dict.fromkeys(nodes, '""')), code


def likely_prompts(path: str, source: str) -> list[str]:
    """Return the variables that are named like a prompt and hold a sentence.

    Those that are passed to a model are left out, since they are agents without being named.
    """
    module, literals = _parsed(path, source)
    return [
        place
        for place, literal in literals.items()
        if _PROMPT_NAME.search(place.rpartition(".")[2])
        and not literal.is_passed
        and is_prose(text_of(module, literal.node))
    ]


@lru_cache(maxsize=32)
def _parsed(path: str, source: str) -> tuple[cst.Module, dict[str, Literal]]:
    finder = Finder()
    try:
        module = cst.parse_module(body := source.removeprefix("\ufeff"))
        module.visit(finder)
        literals = finder.literals(module)
    except _UNREADABLE as error:
        where = f", line {error.raw_line}" if isinstance(error, cst.ParserSyntaxError) else ""
        raise InputError(f"{path}{where}: this cannot be read as Python. Correct it.") from None
    if module.code != body:
        raise InputError(f"{path} could not be written back byte for byte. Format it, and retry.")
    return module, literals


def _replaced(module: cst.Module, sources: dict[cst.BaseExpression, str]) -> str:
    class Replacer(cst.CSTTransformer):
        def on_leave(self, original_node: Any, updated_node: Any) -> Any:
            if original_node not in sources:
                return updated_node
            new = cst.parse_expression(sources[original_node])
            return new.with_changes(lpar=original_node.lpar, rpar=original_node.rpar)

    return module.visit(Replacer()).code
