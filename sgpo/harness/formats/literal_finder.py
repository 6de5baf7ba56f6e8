"""Finding the string literals in Python source that may be prompts, each with a stable place."""

import re
from typing import NamedTuple

import libcst as cst

from sgpo.harness.formats.literal_text import parts_of, units_of

_LITERAL = (cst.SimpleString, cst.FormattedString, cst.ConcatenatedString)
_SYSTEM_ARGUMENTS = ("system", "system_prompt", "system_message", "system_instruction")
_SQL = re.compile(
    r"\s*(select\b.*\bfrom|insert into|update \w+ set|delete from|create table)", re.I
)


class Literal(NamedTuple):
    """A string literal that may be a prompt."""

    name: str
    node: cst.BaseExpression
    is_passed: bool  # to a model, so it is an agent without being named


class Finder(cst.CSTVisitor):
    """Visits a module, and collects its assignments and the prompts that it passes to models."""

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

    def literals(self, module: cst.Module) -> dict[str, Literal]:
        """Return what the visit found, by place. A repeated place gets `#2`, `#3` and so on."""
        found: dict[str, Literal] = {}

        def add(place: str, literal: Literal) -> None:
            text_of(module, literal.node)  # a bad escape is reported with the file's name
            taken = sum(other.partition("#")[0] == place for other in found)
            found[f"{place}#{taken + 1}" if taken else place] = literal

        for name, value in self.assigned:
            if node := _literal_in(value):
                add(name, Literal(name, node, False))
        variables = {id(value): name for name, value in self.assigned}
        for call, keywords in self.calls:
            given, label = keywords["instructions"], keywords.get("name")
            variable = variables.get(id(call))
            named = text_of(module, label) if isinstance(label, cst.SimpleString) else ""
            name = named or variable or ""
            if node := _literal_in(given):
                place = variable or name or "instructions"
                add(place, Literal(name or place, node, True))
            elif used := next(
                (n for n in _operands(given) if isinstance(n, cst.Name) and n.value in found), None
            ):
                shared = found[used.value].is_passed  # then it is no one agent's
                label_used = used.value if shared else name or used.value
                found[used.value] = Literal(label_used, found[used.value].node, True)
        for node in filter(None, map(_literal_in, self.inline)):
            if is_prose(text_of(module, node)):
                add("system", Literal("", node, True))
        return found


def _plain_value(node: cst.BaseExpression | None) -> str | None:
    return node.raw_value if isinstance(node, cst.SimpleString) else None


def is_prose(text: str) -> bool:
    """Return whether a text reads as a sentence: three words or more, and no SQL."""
    return len(text.split()) >= 3 and not _SQL.match(text)


def _operands(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    """Return what a prompt is built from, through `+`, `%`, `.strip()`, `.format()`, `dedent()`."""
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
    """Return the first string literal in an expression.

    If it were the longest, an edit could change which one is meant.
    """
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


def text_of(module: cst.Module, node: cst.BaseExpression) -> str:
    """Return a literal's text, with an f-string's expressions as they are written."""
    return "".join(unit.text for unit in units_of(module, parts_of(node)))
