"""A project whose store is in memory. Otherwise git processes would take most of the time."""

import difflib
import hashlib
from functools import cache
from typing import Any, cast

import sqlalchemy as sa

from sgpo.common.seeds import digest
from sgpo.config import Config
from sgpo.harness.tree import Tree, changed_paths
from sgpo.project import Project
from sgpo.store.database import Database


def project_in_memory(config: Config) -> Project:
    project = Project(config)
    project.database.close()
    project.database = Database(sa.make_url("sqlite://"), "benchmark")
    project.own_harness  # noqa: B018 - reading the user's folder takes the real git
    project.snapshots = cast(Any, _Snapshots())
    return project


class _Snapshots:
    """For flat trees in which only prompts change."""

    def __init__(self) -> None:
        self._trees: dict[str, Tree] = {}
        self._commits: dict[str, tuple[str | None, str]] = {}  # each one's parent and message
        self.tree_id = cache(self._tree_id)

    def commit(self, tree: Tree, parent: str | None, message: str) -> str:
        self._trees[
            name := digest(*(f.data.decode() for p, f in tree.items() if p.endswith(".md")), parent)
        ] = tree
        self._commits[name] = parent, message
        return name

    def chain(self, before: str, after: str) -> list[tuple[str, str]]:
        parent, message = self._commits[after]
        return [*self.chain(before, parent), (after, message)] if parent and after != before else []

    def resolve(self, name: str) -> str:
        return name

    def read(self, snapshot: str) -> Tree:
        return self._trees[snapshot]

    def _tree_id(self, snapshot: str) -> str:
        """Git's own, since the release test's seeds follow from it."""
        files = sorted(self._trees[snapshot].items())
        rows = (b"%o %s\0%s" % (f.mode, p.encode(), _hash(b"blob", f.data)) for p, f in files)
        return _hash(b"tree", b"".join(rows)).hex()

    def diff(self, before: str, after: str) -> bytes:
        trees, lines = (self._trees[before], self._trees[after]), list[str]()
        for path in changed_paths(*trees):
            old, new = (tree[path].data.decode().splitlines(True) for tree in trees)
            lines += difflib.unified_diff(old, new, path, path)
        return "".join(lines).encode()


def _hash(kind: bytes, content: bytes) -> bytes:
    return hashlib.sha1(b"%s %d\0%s" % (kind, len(content), content)).digest()
