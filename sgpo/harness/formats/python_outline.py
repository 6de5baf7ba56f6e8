"""The outline of a Python module."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import libcst as cst

from sgpo.config.harness import DialectName
from sgpo.harness.formats.frameworks import FRAMEWORK_KEYS
from sgpo.harness.formats.outline import (
    Binding,
    Definition,
    Expression,
    Literal,
    Outline,
    Scope,
    Site,
)
from sgpo.harness.formats.python_text import dedented, parts_of, units_of
from sgpo.harness.formats.splice import expressions_in

# Calls that return their text, changed a little. Any other might take it for a path or for code.
_METHODS: dict[str, DialectName | None] = {
    **dict.fromkeys(("strip", "lstrip", "rstrip", "replace")),
    **dict.fromkeys(("format", "format_map"), "format"),
    **dict.fromkeys(("substitute", "safe_substitute"), "dollar"),
    "render": "jinja",
}
_FUNCTIONS = ("dedent", "cleandoc", "prompt_with_handoff_instructions", "Template", "from_string")


class PythonOutliner:
    """Walks a module, and fills in `outline`."""

    def __init__(self, module: cst.Module) -> None:
        self.outline, self._module = Outline(), module
        self._literals: dict[cst.CSTNode, Literal] = {}
        self._template: DialectName = "jinja" if "jinja2" in module.code else "dollar"
        self._walk(module, Scope(), (), None)

    def _walk(
        self,
        node: cst.CSTNode,
        scope: Scope,
        classes: tuple[str, ...],
        returns: list[Binding] | None,
        variable: str = "",
    ) -> None:
        """Note what a node holds. `variable` is the one that this very node is assigned to."""
        assigned: cst.CSTNode | None = None
        match node:
            case cst.ClassDef(name=cst.Name(name)) | cst.FunctionDef(name=cst.Name(name)):
                returns = self._define(node, ".".join([*classes, name]), len(scope.owner))
                function = f"{scope.function}.{name}".removeprefix(".")
                if isinstance(node, cst.ClassDef):
                    classes, function = (*classes, name), scope.function
                scope = Scope(function, (*scope.owner, name))
            case (
                cst.Assign(targets=[cst.AssignTarget(target=target), *_], value=value)
                | cst.AnnAssign(target=target, value=value)
            ) if name := _last_name(target):
                assigned, variable = value, ".".join([*classes, name])
                if value:  # an attribute is visible from any method
                    seen_from = scope if isinstance(target, cst.Name) else Scope()
                    self.outline.variables.append(Binding(variable, self._of(value), seen_from))
                scope = scope._replace(owner=(*scope.owner, name))
            case cst.WithItem(item=item, asname=cst.AsName(name=cst.Name(name))):
                self.outline.entries.append(Binding(name, self._of(item), scope))
            case cst.Return(value=cst.BaseExpression() as value) if returns is not None:
                returns.append(Binding(scope.function.rpartition(".")[2], self._of(value), Scope()))
            case cst.Param(name=cst.Name(name)):
                scope = scope._replace(owner=(*scope.owner, name))
            case cst.DictElement(key=cst.SimpleString(raw_value=name), value=value):
                scope = scope._replace(owner=(*scope.owner, name))
                if not (scope.function or scope.callees) and name not in FRAMEWORK_KEYS:
                    self.outline.entries.append(
                        Binding(".".join(scope.owner), self._of(value), scope)
                    )
            case cst.BaseExpression():
                scope = self._note_site(node, scope, variable)
        for child in () if isinstance(node, cst.BaseString) else node.children:
            self._walk(child, scope, classes, returns, variable if child is assigned else "")

    def _define(self, node: cst.ClassDef | cst.FunctionDef, name: str, depth: int) -> list[Binding]:
        docstring = None
        match node.body:
            case cst.IndentedBlock(
                body=[cst.SimpleStatementLine(body=[cst.Expr(cst.SimpleString() as text)]), *_]
            ) if "b" not in text.prefix:
                docstring = self._literal(text, self._module.default_indent * (depth + 1))
        called = (getattr(line.decorator, "func", line.decorator) for line in node.decorators)
        definition = Definition(name, docstring, [*map(_dotted, called)], [])
        self.outline.definitions.append(definition)
        return definition.returns

    def _note_site(self, node: cst.BaseExpression, scope: Scope, variable: str) -> Scope:
        """Note a call, a dictionary or a pair, and return the scope of what it holds."""
        sites = self.outline.sites
        if isinstance(node, (cst.Call, cst.BinaryOperation)) and self._operands(node)[1]:
            self.outline.filled.append((self._of(node), scope))
        match node:
            case cst.Call(func=function, args=given):
                arguments = [self._of(a.value) for a in given if not a.keyword]
                fields = {a.keyword.value: self._of(a.value) for a in given if a.keyword}
                sites.append(Site(callee := _dotted(function), arguments, fields, variable, scope))
                return scope._replace(callees=(*scope.callees, callee))
            case cst.Dict(elements=elements):
                fields = {
                    element.key.raw_value: self._of(element.value)
                    for element in elements
                    if isinstance(element, cst.DictElement)
                    and isinstance(element.key, cst.SimpleString)
                }
                sites.append(Site("", [], fields, "", scope))
            case cst.Tuple(elements=[_, _]):
                sites.append(Site("", self._of(node).items, {}, "", scope))
            case cst.Subscript(
                value=cst.Name("Annotated"),
                slice=[_, cst.SubscriptElement(cst.Index(cst.SimpleString() as text))],
            ):
                sites.append(Site("Field", [], {"description": self._of(text)}, "", scope))
        return scope

    def _of(self, node: cst.BaseExpression) -> Expression:
        operands, dialect = self._operands(node)
        texts = (operand for operand in operands if _is_text(operand, alone=operand is node))
        elements = [e for o in operands if isinstance(o, (cst.List, cst.Tuple)) for e in o.elements]
        return Expression(
            literal=next(map(self._literal, texts), None),
            variables=[name for operand in operands if (name := _source_name(operand))],
            dialect=dialect,
            items=[self._of(element.value) for element in elements],
            code=partial(self._code, operands),
        )

    def _code(self, nodes: Sequence[cst.CSTNode]) -> str:
        return " ".join(map(self._module.code_for_node, nodes))

    def _literal(self, node: cst.BaseExpression, docstring_indent: str | None = None) -> Literal:
        if node not in self._literals:
            units = units_of(self._module, parts_of(node))
            text = "".join(unit.text for unit in units)
            literal = Literal((node, ""), text, expressions_in(units))
            if docstring_indent is not None:
                text, indent = dedented(text, docstring_indent)
                literal = replace(literal, node=(node, indent), text=text)
            self._literals[node] = literal
        return self._literals[node]

    def _operands(
        self, node: cst.BaseExpression
    ) -> tuple[list[cst.BaseExpression], DialectName | None]:
        """Return what a text is built from, and the dialect in which it is filled in."""
        inner: cst.BaseExpression
        outer: DialectName | None = None
        match node:
            case cst.BinaryOperation(left=left, right=right, operator=cst.Add()):
                (first, ours), (second, theirs) = self._operands(left), self._operands(right)
                leads = any(_is_text(operand, alone=False) for operand in first)
                return first + second, ours if ours or leads else theirs
            case cst.BinaryOperation(left=inner, operator=operator):
                outer = "percent" if isinstance(operator, cst.Modulo) else None
                if not outer and not parts_of(inner):  # a path that is joined by `/`
                    return [node], None
            case cst.Call(func=cst.Attribute(value=inner, attr=cst.Name(name))) if name in _METHODS:
                is_filled_in = name == "replace" and "{" in self._code(node.args[:1])
                outer = "plain" if is_filled_in else _METHODS[name]
            case cst.Call(func=function, args=[cst.Arg(value=inner)]) if (
                name := _last_name(function)
            ) in _FUNCTIONS:
                outer = self._template if name in ("Template", "from_string") else None
            case _:
                return [node], None
        operands, dialect = self._operands(inner)
        return operands, dialect or outer


def _is_text(node: cst.BaseExpression, alone: bool) -> bool:
    """Return whether a node is a string. A blank one counts only alone: else it is a separator."""
    parts = parts_of(node)
    is_blank = isinstance(node, cst.SimpleString) and not node.raw_value.replace("\\n", "").strip()
    return bool(parts) and (alone or not is_blank) and all("b" not in p.prefix for p in parts)


def _last_name(node: cst.BaseExpression) -> str:
    named = node.attr if isinstance(node, cst.Attribute) else node
    return named.value if isinstance(named, cst.Name) else ""


def _source_name(node: cst.BaseExpression) -> str:
    """Return the variable, with any keys, or the function that a value comes from."""
    match node:
        case cst.Call(func=function):
            return _last_name(function)
        case cst.Subscript(slice=[cst.SubscriptElement(cst.Index(cst.SimpleString() as key))]):
            return f"{_source_name(node.value)}.{key.raw_value}"
        case cst.Attribute(value=owner, attr=cst.Name(name)):
            return f"{_source_name(owner)}.{name}"
    return _last_name(node)


def _dotted(node: cst.BaseExpression) -> str:
    """Return a callee's name, with `?` for any part that is no name."""
    if isinstance(node, cst.Attribute):
        return f"{_dotted(node.value)}.{node.attr.value}"
    return _dotted(node.value) if isinstance(node, cst.Subscript) else _last_name(node) or "?"
