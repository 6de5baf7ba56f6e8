"""Snapshots in the database, from which each machine fills its own git repository."""

import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from sgpo.store.database import Database
from sgpo.store.schema import blobs, snapshots

IDS_A_QUERY = 500
_WRITING = "snapshots"  # a file must not be pruned while a new snapshot comes to rest on it


class FileChange(NamedTuple):
    """One file of a commit. Its mode is 0 if the commit deletes it."""

    mode: int
    blob: str
    path: bytes


class Commit(NamedTuple):
    """All that git needs to make a snapshot again, apart from the files' contents."""

    id: str
    tree: str
    parent: str | None
    message: bytes
    changes: list[FileChange]

    @property
    def blobs(self) -> set[str]:
        return {change.blob for change in self.changes if change.mode}


class SharedSnapshots:
    """One project's commits and files. A file's content is stored once, however many hold it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def has(self, snapshot: str) -> bool:
        query = sa.select(snapshots.c.id).where(self._database.where(snapshots, id=snapshot))
        return bool(self._database.rows(query))

    def add(self, commit: Commit, read_blobs: Callable[[list[str]], list[bytes]]) -> None:
        """Store a commit whose parent is stored, with the files that are new, all or nothing."""
        database = self._database

        def write(connection: sa.Connection) -> None:
            database.take_turn(connection, _WRITING)
            own = database.where(snapshots, id=commit.id)
            if connection.scalar(sa.select(snapshots.c.id).where(own)):
                return
            for ids in _pages(commit.blobs):
                query = sa.select(blobs.c.id).where(database.where(blobs), blobs.c.id.in_(ids))
                if new := sorted({*ids} - {*connection.scalars(query)}):
                    contents = zip(new, map(zlib.compress, read_blobs(new)), strict=True)
                    rows = [{"id": blob, "content": content} for blob, content in contents]
                    connection.execute(blobs.insert().values(project=database.project), rows)
            row = commit._asdict() | {"changes": _packed(commit.changes)}
            connection.execute(snapshots.insert().values(project=database.project), row)

        database.transact(write)

    def find(self, start: str) -> Commit | None:
        """Return the commit whose id starts so, if exactly one does."""
        query = snapshots.select().where(
            self._database.where(snapshots), snapshots.c.id.between(start, start.ljust(40, "f"))
        )
        rows = self._database.rows(query.limit(2))
        if len(rows) != 1:
            return None
        (row,) = rows
        return Commit(row.id, row.tree, row.parent, row.message, _unpacked(row.changes))

    def by_tree(self) -> dict[str, str]:
        """Return a snapshot for the hash of each set of files."""
        query = sa.select(snapshots.c.tree, snapshots.c.id).where(self._database.where(snapshots))
        return {row.tree: row.id for row in self._database.rows(query.order_by(snapshots.c.id))}

    def contents(self, wanted: Collection[str]) -> Iterator[bytes]:
        """Yield the contents of these files, in any order."""
        query = sa.select(blobs.c.content).where(self._database.where(blobs))
        for ids in _pages(wanted):
            for (content,) in self._database.rows(query.where(blobs.c.id.in_(ids))):
                yield zlib.decompress(content)

    def keep_only(self, wanted: Collection[str]) -> None:
        """Delete the commits that are not wanted and lead to none that is, and their files."""
        database = self._database

        def write(connection: sa.Connection) -> None:
            database.take_turn(connection, _WRITING)
            links = sa.select(snapshots.c.id, snapshots.c.parent).where(database.where(snapshots))
            unreached = {row.id: row.parent for row in connection.execute(links)}
            for snapshot in wanted:
                while snapshot in unreached:
                    snapshot = unreached.pop(snapshot)
            if not unreached:
                return
            self._delete(connection, snapshots, unreached)
            unused = set(connection.scalars(sa.select(blobs.c.id).where(database.where(blobs))))
            kept = sa.select(snapshots.c.changes).where(database.where(snapshots))
            for changes in connection.scalars(kept):
                unused -= {change.blob for change in _unpacked(changes)}
            self._delete(connection, blobs, unused)

        database.transact(write)

    def _delete(self, connection: sa.Connection, table: sa.Table, ids: Collection[str]) -> None:
        own = table.delete().where(self._database.where(table))
        for some in _pages(ids):
            connection.execute(own.where(table.c.id.in_(some)))


def _pages(ids: Collection[str]) -> Iterator[list[str]]:
    listed = list(ids)
    return (listed[start : start + IDS_A_QUERY] for start in range(0, len(listed), IDS_A_QUERY))


def _packed(changes: Sequence[FileChange]) -> bytes:
    return zlib.compress(b"".join(b"%o %s %s\0" % (m, b.encode(), p) for m, b, p in changes))


def _unpacked(packed: bytes) -> list[FileChange]:
    rows = (row.split(b" ", 2) for row in zlib.decompress(packed).split(b"\0")[:-1])
    return [FileChange(int(mode, 8), blob.decode(), path) for mode, blob, path in rows]
