"""A source file's structure: whether it parses, how deep it nests, and its form without numbers."""

import ast
import warnings
from contextlib import suppress

from sgpo.harness.code.tokens import tokens_of

_BLOCKS = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.If, ast.For, ast.AsyncFor),
    *(ast.While, ast.With, ast.AsyncWith, ast.Try, ast.Match),
)


def syntax_error(path: str, source: str) -> str | None:
    """Return a message for a Python file's syntax error, or None.

    Other languages are not parsed: their errors show when they are run.
    """
    try:
        _parsed(path, source)
    except SyntaxError as error:
        return f"{path}, line {error.lineno}: {error.msg}"
    return None


def skeleton(path: str, source: str) -> object:
    """Return a value that two versions share if they differ only in numbers, comments or layout."""
    with suppress(SyntaxError):
        if tree := _parsed(path, source):
            return ast.dump(_WithoutNumbers().visit(tree))
    kept: list[str] = []
    for token in (token for token in tokens_of(path, source) if token.kind != "comment"):
        if token.kind == "number" and kept[-1:] == ["-"] and not _ends_a_value(kept[-2:-1]):
            kept.pop()
        kept.append("0" if token.kind == "number" else token.text)
    return kept


def depth(path: str, source: str) -> int:
    """Return the deepest nesting of blocks, or of braces in a language other than Python."""
    with suppress(SyntaxError):
        if tree := _parsed(path, source):
            return _nesting(tree)
    level = deepest = 0
    for token in tokens_of(path, source):
        level += {"{": 1, "}": -1}.get(token.text, 0)
        deepest = max(deepest, level)
    return deepest


def _ends_a_value(last: list[str]) -> bool:
    return any(text != "return" and (text[-1].isalnum() or text in ")]") for text in last)


def _parsed(path: str, source: str) -> ast.Module | None:
    if not path.endswith(".py"):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.removeprefix("\ufeff"))
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it nests too deeply", (path, 1, 0, "")) from None


def _nesting(node: ast.AST) -> int:
    """Return the depth of blocks at and below a node. An `elif` is no deeper than its `if`."""
    depths = [_nesting(n) for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr)]
    if isinstance(node, ast.If) and [type(n) for n in node.orelse] == [ast.If]:
        depths[-1] -= 1
    deepest = max(depths, default=0)
    return deepest + 1 if isinstance(node, _BLOCKS) else deepest


class _WithoutNumbers(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant(0) if type(node.value) in (int, float) else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        signed = isinstance(node.op, ast.USub | ast.UAdd) and isinstance(node.operand, ast.Constant)
        return self.visit(node.operand) if signed else self.generic_visit(node)
