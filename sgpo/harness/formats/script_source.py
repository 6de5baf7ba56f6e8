"""Prompts in TypeScript and JavaScript source."""

from collections.abc import Iterator
from functools import lru_cache

import tree_sitter_typescript
from tree_sitter import Language, Parser

from sgpo.errors import InputError
from sgpo.harness.formats.finder import Finder
from sgpo.harness.formats.outline import Literal
from sgpo.harness.formats.script_outline import ScriptOutliner
from sgpo.harness.formats.source_file import SourceFile
from sgpo.harness.tree import newline_of

# The grammar of TSX covers JavaScript and JSX, but takes TypeScript's `<Type>value` for a tag.
_TYPESCRIPT = Language(tree_sitter_typescript.language_typescript())
_TSX = Language(tree_sitter_typescript.language_tsx())


class ScriptSource(SourceFile):
    """An `AgentFormat` for TypeScript and JavaScript, by tree-sitter.

    Syntax that is newer than the grammar does no harm outside the literals.
    """

    def findings(self, path: str, source: str) -> Finder:
        return _findings(path, source)

    def _rewritings(self, path: str, source: str, literal: Literal, text: str) -> Iterator[str]:
        yield _replaced(source, literal.node.spliced(text, newline_of(source)))
        if not literal.node.has_comments():  # which one literal in their place would lose
            yield _replaced(source, literal.node.as_template(text, newline_of(source)))

    def _without(self, path: str, source: str, literals: list[Literal]) -> object:
        # What stands between joined literals is protected by being read as one text.
        return _replaced(source, [(each.node.start, each.node.end, "``") for each in literals])


@lru_cache(maxsize=128)
def _findings(path: str, source: str) -> Finder:
    tree = Parser(_TYPESCRIPT if path.endswith("ts") else _TSX).parse(
        source.encode(errors="replace")
    )
    try:
        return Finder(ScriptOutliner(tree.root_node).outline)
    except (ValueError, OverflowError, RecursionError):
        raise InputError(f"{path} has a bad escape, or nests too deeply. Correct it.") from None


def _replaced(source: str, changes: list[tuple[int, int, str]]) -> str:
    data = source.encode(errors="replace")
    for start, end, text in sorted(changes, reverse=True):
        data = data[:start] + text.encode(errors="replace") + data[end:]
    return data.decode()
