"""Prompts in Python source."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import libcst as cst

from sgpo.errors import InputError
from sgpo.harness.formats.finder import Finder
from sgpo.harness.formats.outline import Literal
from sgpo.harness.formats.python_outline import PythonOutliner
from sgpo.harness.formats.python_text import indented, new_literal, parts_of, splice_text, units_of
from sgpo.harness.formats.source_file import SourceFile
from sgpo.harness.tree import bom_of, newline_of

_UNREADABLE = (cst.ParserSyntaxError, cst.CSTValidationError, ValueError, KeyError, RecursionError)


class PythonSource(SourceFile):
    """An `AgentFormat` for Python, by libcst."""

    def findings(self, path: str, source: str) -> Finder:
        return _parsed(path, source)[1]

    def _rewritings(self, path: str, source: str, literal: Literal, text: str) -> Iterator[str]:
        (node, indent), module, newline = literal.node, _parsed(path, source)[0], newline_of(source)
        units = units_of(module, parts := parts_of(node))
        if indent:
            text = indented(text, indent, "".join(unit.text for unit in units))
        attempts: list[dict[cst.BaseExpression, str]] = [
            dict(zip(parts, splice_text(parts, units, text, newline), strict=True)),
            {node: new_literal(units, text, newline)},
        ]
        for sources in attempts:
            with suppress(*_UNREADABLE):
                yield bom_of(source) + _replaced(module, sources)

    def _without(self, path: str, source: str, literals: list[Literal]) -> object:
        return _replaced(_parsed(path, source)[0], {literal.node[0]: '""' for literal in literals})


@lru_cache(maxsize=128)
def _parsed(path: str, source: str) -> tuple[cst.Module, Finder]:
    try:
        module = cst.parse_module(body := source.removeprefix("\ufeff"))
        finder = Finder(PythonOutliner(module).outline)
    except _UNREADABLE as error:
        where = f", line {error.raw_line}" if isinstance(error, cst.ParserSyntaxError) else ""
        raise InputError(f"{path}{where}: this cannot be read as Python. Correct it.") from None
    if module.code != body:
        raise InputError(f"{path} could not be written back byte for byte. Format it, and retry.")
    return module, finder


def _replaced(module: cst.Module, sources: dict[cst.BaseExpression, str]) -> str:
    class Replacer(cst.CSTTransformer):
        def on_leave(self, original_node: Any, updated_node: Any) -> Any:
            if original_node not in sources:
                return updated_node
            new = cst.parse_expression(sources[original_node])
            return new.with_changes(lpar=original_node.lpar, rpar=original_node.rpar)

    return module.visit(Replacer()).code
