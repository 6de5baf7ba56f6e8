"""The outline of a TypeScript or JavaScript file."""

from functools import partial
from itertools import takewhile

from tree_sitter import Node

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
from sgpo.harness.formats.script_text import Strings, code_of
from sgpo.harness.formats.splice import expressions_in

_STRINGS = ("string", "template_string")
_WRAPPERS = (
    "parenthesized_expression",
    "as_expression",
    "satisfies_expression",
    "await_expression",
)
_FUNCTIONS = ("function_declaration", "method_definition", "function_expression", "arrow_function")
# Calls that return their text, changed a little. Any other might take it for a path or for code.
_METHODS = ("trim", "trimStart", "trimEnd", "replace", "replaceAll")
_HELPERS: dict[str, DialectName | None] = {
    **dict.fromkeys(("dedent", "outdent", "stripIndent", "stripIndents")),
    "Handlebars.compile": "handlebars",
    "Mustache.render": "mustache",
    "nunjucks.renderString": "jinja",
}
Operand = Node | Strings


class ScriptOutliner:
    """Walks a syntax tree, and fills in `outline`."""

    def __init__(self, root: Node) -> None:
        self.outline = Outline()
        self._literals: dict[int, Literal] = {}
        self._in_calls: set[int] = set()  # objects whose keys are a call's named arguments
        self._walk(root, Scope(), "", [])

    def _walk(self, node: Node, scope: Scope, variable: str, returns: list[Binding]) -> None:
        """Note what a node holds. `variable` is the one that this very node is assigned to."""
        name, value = _assignment(node)
        if value:
            scope = scope._replace(owner=(*scope.owner, name))
            self._bind(node, value, scope)
        elif node.type == "class_declaration":
            scope = Scope(scope.function, (*scope.owner, code_of(_field(node, "name"))))
        elif node.type in _FUNCTIONS:
            own = code_of(_field(node, "name"))
            called = own or variable or f"@{node.start_point.row}"
            function = f"{scope.function}.{called}".removeprefix(".")
            scope, returns = Scope(function, (*scope.owner, own) if own else scope.owner), []
            if own or variable:
                self.outline.definitions.append(Definition(called, None, [], returns))
            if (body := _field(node, "body")) and body.type != "statement_block":
                returns.append(Binding(called, self._of(body), Scope()))
        elif node.type == "return_statement" and (given := _children(node)):
            returns.append(Binding(scope.function.rpartition(".")[2], self._of(given[0]), Scope()))
        else:
            scope = self._note_site(node, scope, variable)
        for child in () if node.type in _STRINGS else node.named_children:
            passed_on = variable if node.type in _WRAPPERS else ""
            self._walk(child, scope, name if child == value else passed_on, returns)

    def _bind(self, node: Node, value: Node, scope: Scope) -> None:
        name, path = scope.owner[-1], ".".join(scope.owner)
        if node.type == "variable_declarator":
            self.outline.variables.append(Binding(name, self._of(value), scope))
        elif node.type != "pair":  # a field, which is visible from any method
            self.outline.variables.append(Binding(path, self._of(value), Scope()))
        elif not (scope.function or scope.callees) and name not in FRAMEWORK_KEYS:
            self.outline.entries.append(Binding(path, self._of(value), scope))

    def _note_site(self, node: Node, scope: Scope, variable: str) -> Scope:
        """Note a call, an object or a pair, and return the scope of what it holds."""
        sites = self.outline.sites
        if node.type in ("call_expression", "new_expression"):
            callee, given = _callee(node), _arguments(node)
            objects = [argument for argument in given if argument.type == "object"]
            self._in_calls.update(argument.id for argument in objects)
            fields = {key: value for each in objects for key, value in self._fields(each).items()}
            arguments = [self._of(argument) for argument in given if argument not in objects]
            sites.append(Site(callee, arguments, fields, variable, scope))
            if _operands(node)[1]:
                self.outline.filled.append((self._of(node), scope))
            return scope._replace(callees=(*scope.callees, callee))
        if node.type == "object" and node.id not in self._in_calls:
            sites.append(Site("", [], self._fields(node), "", scope))
        elif node.type == "array" and len(_children(node)) == 2:
            sites.append(Site("", self._of(node).items, {}, "", scope))
        return scope

    def _fields(self, node: Node) -> dict[str, Expression]:
        fields = {}
        for child in _children(node):
            name, value = _assignment(child)
            if value or child.type == "shorthand_property_identifier":
                fields[name or code_of(child)] = self._of(value or child)
        return fields

    def _of(self, node: Node) -> Expression:
        operands, dialect = _operands(node)
        others = [operand for operand in operands if isinstance(operand, Node)]
        literals = (self._literal(o) for o in operands if isinstance(o, Strings))
        return Expression(
            literal=next((each for each in literals if each.text.strip() or not others), None),
            variables=[
                code_of(o) if o.type == "member_expression" else _source_name(o) for o in others
            ],
            dialect=dialect,
            items=[self._of(item) for item in _children(node)] if node.type == "array" else [],
            code=partial(code_of, node),
        )

    def _literal(self, strings: Strings) -> Literal:
        if strings.start not in self._literals:
            units = strings.units()
            text = "".join(unit.text for unit in units)
            self._literals[strings.start] = Literal(strings, text, expressions_in(units))
        return self._literals[strings.start]


def _operands(node: Node) -> tuple[list[Operand], DialectName | None]:
    """Return what a text is built from, and the dialect in which it is filled in."""
    if _is_string(node):
        return [Strings([node], node.start_byte, node.end_byte)], None
    if node.type in _WRAPPERS and _children(node):
        return _operands(_children(node)[0])
    if code_of(_field(node, "operator")) in ("||", "??") and (default := _field(node, "right")):
        return _operands(default)
    if len(terms := _terms(node)) > 1:
        start = next((n for n, term in enumerate(terms) if _is_string(term)), len(terms))
        run = list(takewhile(_is_string, terms[start:]))
        joined: list[Operand] = [Strings(run, run[0].start_byte, run[-1].end_byte)] if run else []
        return joined + [o for term in terms if term not in run for o in _operands(term)[0]], None
    if node.type != "call_expression":
        return [node], None
    callee, given = _callee(node), _arguments(node)
    receiver, method = _field(_field(node, "function"), "object"), callee.rpartition(".")[2]
    if callee in _HELPERS and given:
        return _operands(given[0])[0], _HELPERS[callee]
    if receiver and method in _METHODS:
        operands, dialect = _operands(receiver)
        return operands, dialect or ("plain" if given and "{" in code_of(given[0]) else None)
    lines = (
        _children(receiver) if receiver and receiver.type == "array" and method == "join" else []
    )
    if lines and len(given) == 1 and all(map(_is_string, [*lines, *given])):
        separator = "".join(unit.text for unit in Strings(given, 0, 0).units())
        return [Strings(lines, node.start_byte, node.end_byte, separator)], None
    return [node], None


def _terms(node: Node) -> list[Node]:
    """Return the terms of a sum, or else the node alone."""
    terms = [node]
    while terms[0].type == "binary_expression" and code_of(_field(terms[0], "operator")) == "+":
        terms[:1] = filter(None, [_field(terms[0], "left"), _field(terms[0], "right")])
    return terms


def _assignment(node: Node) -> tuple[str, Node | None]:
    """Return the name and the value, if a node gives one to the other."""
    if node.type == "assignment_expression":
        return _source_name(_field(node, "left")), _field(node, "right")
    if node.type in ("variable_declarator", "public_field_definition", "pair"):
        name = code_of(_field(node, "name") or _field(node, "key"))
        return name.strip("'\""), _field(node, "value")
    return "", None


def _source_name(node: Node | None) -> str:
    """Return the variable, the key or the function that a value comes from."""
    if not node:
        return ""
    if node.type.endswith("identifier"):
        return code_of(node)
    return _source_name(_field(node, "property") or _field(node, "function"))


def _callee(node: Node) -> str:
    """Return a callee's name, with `?` for any part that is no name."""
    function = _field(node, "function") or _field(node, "constructor")
    if owner := _field(function, "object"):
        return f"{code_of(owner) if owner.type == 'identifier' else '?'}.{_source_name(function)}"
    return _source_name(function) or "?"


def _arguments(node: Node) -> list[Node]:
    given = _field(node, "arguments")
    return [given] if given and _is_string(given) else _children(given)


def _is_string(node: Node) -> bool:
    return node.type in _STRINGS and not node.has_error


def _children(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def _field(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None
