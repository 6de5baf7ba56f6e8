"""Prompts in Python source. Only a string literal's text can change, so no edit becomes code."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import libcst as cst

from sgpo.errors import InputError
from sgpo.harness.formats import Agent
from sgpo.harness.formats.literal_text import (
    expressions_in,
    parts_of,
    rewritten,
    spliced,
    units_of,
)
from sgpo.harness.tree import newline_of

_LITERAL = (cst.SimpleString, cst.FormattedString, cst.ConcatenatedString)
_UNREADABLE = (cst.ParserSyntaxError, cst.CSTValidationError, ValueError, KeyError, RecursionError)
_SYSTEM_ARGUMENTS = ("system", "system_prompt", "system_message", "system_instruction")
_SQL = re.compile(
    r"\s*(select\b.*\bfrom|insert into|update \w+ set|delete from|create table)", re.I
)
_PROMPT_NAME = re.compile(r"prompt|instruction|^system(_message)?$", re.I)


class _Literal(NamedTuple):
    name: str
    node: cst.BaseExpression
    is_passed: bool  # to a model, so it is an agent without being named


class PythonSource:
    def read(self, path: str, source: str, place: str) -> list[Agent]:
        module, literals = _parsed(path, source)
        if place and place not in literals:
            raise InputError(
                f"{path} assigns no string literal to {place}. "
                f"It has: {', '.join(literals) or 'none'}. Correct harness.agents."
            )
        places = [place] if place else [p for p, found in literals.items() if found.is_passed]
        return [
            Agent(p if place else literals[p].name or p, path, p, _text(module, literals[p].node))
            for p in places
        ]

    def write(self, source: str, agent: Agent, text: str) -> str:
        module, literals = _parsed(agent.path, source)
        node, newline = literals[agent.place].node, newline_of(source)
        parts = parts_of(node)
        units = units_of(module, parts)
        attempts: list[dict[cst.BaseExpression, str]] = [
            dict(zip(parts, spliced(parts, units, text, newline), strict=True)),
            {node: rewritten(units, text, newline)},
        ]
        for sources in attempts:
            with suppress(InputError, *_UNREADABLE):
                edited = "\ufeff" * source.startswith("\ufeff") + _replaced(module, sources)
                # Reading it back is the proof: the same code, and exactly this text.
                same_code = self.frame(edited, [agent]) == self.frame(source, [agent])
                if same_code and self.read(agent.path, edited, agent.place)[0].text == text:
                    return edited
        raise InputError(f"{agent.name} must keep its placeholders, exactly as they are written.")

    def frame(self, source: str, agents: list[Agent]) -> object:
        module, literals = _parsed(agents[0].path, source)
        nodes = [literals[agent.place].node for agent in agents]
        code = [expressions_in(units_of(module, parts_of(node))) for node in nodes]
        return _replaced(module, dict.fromkeys(nodes, '""')), code


def likely_prompts(path: str, source: str) -> list[str]:
    """Variables that are named like a prompt and hold a sentence, beyond those found anyway."""
    module, literals = _parsed(path, source)
    return [
        place
        for place, literal in literals.items()
        if _PROMPT_NAME.search(place.rpartition(".")[2])
        and not literal.is_passed
        and _is_prose(_text(module, literal.node))
    ]


@lru_cache(maxsize=32)
def _parsed(path: str, source: str) -> tuple[cst.Module, dict[str, _Literal]]:
    finder = _Finder()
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


class _Finder(cst.CSTVisitor):
    def __init__(self) -> None:
        self.classes: list[str] = []
        self.assigned: list[tuple[str, cst.BaseExpression]] = []
        self.calls: list[tuple[cst.Call, dict[str, cst.BaseExpression]]] = []
        self.inline: list[cst.BaseExpression] = []  # system prompts written into a call

    def on_visit(self, node: cst.CSTNode) -> bool:
        match node:
            case cst.ClassDef(name=cst.Name(value=name)):
                self.classes.append(name)
            case (
                cst.Assign(targets=[cst.AssignTarget(target=target), *_], value=value)
                | cst.AnnAssign(target=target, value=cst.BaseExpression() as value)
            ):
                named = target.attr if isinstance(target, cst.Attribute) else target
                if isinstance(named, cst.Name):
                    self.assigned.append((".".join([*self.classes, named.value]), value))
            case cst.Call(args=arguments):
                keywords = {a.keyword.value: a.value for a in arguments if a.keyword}
                if "instructions" in keywords:
                    self.calls.append((node, keywords))
                self.inline += [keywords[key] for key in _SYSTEM_ARGUMENTS if key in keywords]
            case cst.Dict(elements=elements):
                pairs = (e for e in elements if isinstance(e, cst.DictElement))
                fields = {_plain_value(pair.key): pair.value for pair in pairs}
                if "content" in fields and _plain_value(fields.get("role")) in (
                    "system",
                    "developer",
                ):
                    self.inline.append(fields["content"])
        return not isinstance(node, _LITERAL)

    def on_leave(self, original_node: cst.CSTNode) -> None:
        if isinstance(original_node, cst.ClassDef):
            self.classes.pop()

    def literals(self, module: cst.Module) -> dict[str, _Literal]:
        found: dict[str, _Literal] = {}

        def note(place: str, literal: _Literal) -> None:
            _text(module, literal.node)  # a bad escape is reported with the file's name
            taken = sum(other.partition("#")[0] == place for other in found)
            found[f"{place}#{taken + 1}" if taken else place] = literal

        for name, value in self.assigned:
            if node := _literal_in(value):
                note(name, _Literal(name, node, False))
        variables = {id(value): name for name, value in self.assigned}
        for call, keywords in self.calls:
            given, label = keywords["instructions"], keywords.get("name")
            variable = variables.get(id(call))
            named = _text(module, label) if isinstance(label, cst.SimpleString) else ""
            name = named or variable or ""
            if node := _literal_in(given):
                place = variable or name or "instructions"
                note(place, _Literal(name or place, node, True))
            elif used := next(
                (n for n in _operands(given) if isinstance(n, cst.Name) and n.value in found), None
            ):
                shared = found[used.value].is_passed  # then it is no one agent's
                label_used = used.value if shared else name or used.value
                found[used.value] = _Literal(label_used, found[used.value].node, True)
        for node in filter(None, map(_literal_in, self.inline)):
            if _is_prose(_text(module, node)):
                note("system", _Literal("", node, True))
        return found


def _plain_value(node: cst.BaseExpression | None) -> str | None:
    return node.raw_value if isinstance(node, cst.SimpleString) else None


def _is_prose(text: str) -> bool:
    return len(text.split()) >= 3 and not _SQL.match(text)


def _operands(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    """What a prompt is built from, through `+`, `%`, `.strip()`, `.format()` and `dedent()`."""
    match node:
        case cst.BinaryOperation(left=left, right=right, operator=operator):
            return _operands(left) + (_operands(right) if isinstance(operator, cst.Add) else [])
        case cst.Call(
            func=cst.Attribute(value=inner, attr=cst.Name("strip" | "lstrip" | "rstrip" | "format"))
        ):
            return _operands(inner)
        # Any other call might take its argument for a path or for code.
        case cst.Call(func=cst.Name(name) | cst.Attribute(attr=cst.Name(name)), args=[only]) if (
            name in ("dedent", "cleandoc", "prompt_with_handoff_instructions")
        ):
            return _operands(only.value)
    return [node]


def _literal_in(node: cst.BaseExpression) -> cst.BaseExpression | None:
    """The first one. Were it the longest, an edit could change which one is meant."""
    for operand in _operands(node):
        parts = parts_of(operand)
        blank = (
            isinstance(operand, cst.SimpleString)
            and operand is not node
            and not operand.raw_value.replace("\\n", "").strip()
        )
        if parts and not blank and all("b" not in part.prefix for part in parts):
            return operand
    return None


def _text(module: cst.Module, node: cst.BaseExpression) -> str:
    return "".join(unit.text for unit in units_of(module, parts_of(node)))


def _replaced(module: cst.Module, sources: dict[cst.BaseExpression, str]) -> str:
    class Replacer(cst.CSTTransformer):
        def on_leave(self, original_node: Any, updated_node: Any) -> Any:
            if original_node not in sources:
                return updated_node
            new = cst.parse_expression(sources[original_node])
            return new.with_changes(lpar=original_node.lpar, rpar=original_node.rpar)

    return module.visit(Replacer()).code
