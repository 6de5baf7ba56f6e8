"""A Python app's modules, parsed, with the few questions that finding its way in asks of them."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sgpo.harness.tree import File, has_src_layout
from sgpo.setup.sources import Sources

Function = ast.FunctionDef | ast.AsyncFunctionDef
_STAND_INS = {
    "EmailStr": "sgpo@example.com",
    "int": 1,
    "float": 1,
    "bool": False,
    "list": [],
    "List": [],
    "dict": {},
    "Dict": {},
}


class PythonApp:
    """The modules that parse, by path, and their classes, by name."""

    def __init__(self, sources: Sources) -> None:
        self.sources, self.modules = sources, dict[str, ast.Module]()
        for path, text in sources.items():
            with suppress(SyntaxError, ValueError, RecursionError):
                if path.endswith(".py"):
                    self.modules[path] = ast.parse(text.removeprefix("\ufeff"))
        self.classes = {
            node.name: node
            for module in self.modules.values()
            for node in module.body
            if isinstance(node, ast.ClassDef)
        }

    def assignments(self) -> Iterator[tuple[str, str, ast.expr]]:
        """Yield the path, the name and the value of each global variable."""
        for path, module in self.modules.items():
            for node in module.body:
                match node:
                    case (
                        ast.Assign(targets=[ast.Name(name)], value=value)
                        | ast.AnnAssign(target=ast.Name(name), value=ast.expr() as value)
                    ):
                        yield path, name, value

    def functions(self) -> Iterator[tuple[str, Function]]:
        """Yield each global function, with its path."""
        for path, module in self.modules.items():
            yield from ((path, node) for node in module.body if isinstance(node, Function))

    def route_in(self, node: ast.AST | None) -> str:
        """Return a string, or the one path that is assigned to a variable's name; or else ""."""
        if not isinstance(node, (ast.Name, ast.Attribute)):
            return text_of(node)
        setting = re.compile(rf"\b{last_name(node)}\b[^=\n]*=.*[\"'](/[^\"']*)[\"']")
        found = {text for path in self.modules for text in setting.findall(self.sources[path])}
        return found.pop() if len(found) == 1 else ""

    def fields_of(self, annotation: ast.expr | None) -> tuple[dict[str, Any], list[str]]:
        """Return a class's fields, each with a value of its type, and those with no default."""
        fields, required = dict[str, Any](), list[str]()
        if not (kind := self.classes.get(last_name(annotation))):
            return fields, required
        for base in (base for base in kind.bases if last_name(base) != kind.name):
            inherited, also_required = self.fields_of(base)
            fields, required = fields | inherited, required + also_required
        for node in kind.body:
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                fields[node.target.id] = _stand_in(node.annotation)
                required += [] if _has_default(node.value) else [node.target.id]
        return fields, required

    def module_name(self, path: str) -> str:
        """Return what imports a file, or its path where `python -m` could not find it."""
        tree = {name: File(self.sources[name].encode()) for name in self.modules}
        inside = path.removeprefix("src/") if has_src_layout(tree) else path
        dotted, top = inside.removesuffix(".py").removesuffix("/__init__"), inside.partition("/")[0]
        importing = re.compile(rf"(?m)^\s*(from|import) {re.escape(top)}\b")
        in_package = (
            path.endswith(top)
            or any(f"{folder}{top}/__init__.py" in self.sources for folder in ("", "src/"))
            or re.search(r"(?m)^from \.", self.sources[path])
            or any(importing.search(self.sources[other]) for other in self.modules)
        )
        is_name = all(map(str.isidentifier, dotted.split("/")))
        return dotted.replace("/", ".") if is_name and in_package else path


def last_name(node: ast.AST | None) -> str:
    """Return the last name in `a.b`, `a.b(...)` or `a.b[...]`, or "" for anything else."""
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return last_name(inner)
    return ""


def keyword(call: ast.Call, *names: str) -> ast.expr | None:
    """Return the value of the first of these keyword arguments that a call has."""
    return next(
        (given.value for name in names for given in call.keywords if given.arg == name), None
    )


def text_of(node: ast.AST | None) -> str:
    """Return a string constant's text, or "" for anything else."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def calls_in(node: ast.AST, *names: str) -> list[ast.Call]:
    """Return the calls, under a node, of anything with one of these names."""
    return [n for n in ast.walk(node) if isinstance(n, ast.Call) and last_name(n) in names]


def _stand_in(annotation: ast.expr) -> Any:
    names = [last_name(node) for node in ast.walk(annotation)]
    return next((_STAND_INS[name] for name in names if name in _STAND_INS), "sgpo")


def _has_default(value: ast.expr | None) -> bool:
    if not (isinstance(value, ast.Call) and last_name(value) in ("Field", "field")):
        return value is not None
    first = value.args[0] if value.args else keyword(value, "default", "default_factory")
    return first is not None and not (isinstance(first, ast.Constant) and first.value is ...)
