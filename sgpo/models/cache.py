"""Replies that were paid for, kept so that the same call in another rollout costs nothing."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from weakref import WeakValueDictionary

from sgpo.common.text import redact
from sgpo.models.provider import Body
from sgpo.store.database import Database
from sgpo.store.records import Cost, Reply

LARGEST_REPLY_CHARACTERS = 250_000  # a corpus of embeddings for each task would fill the store


class ResponseCache:
    def __init__(self, database: Database, identity: str) -> None:
        self.identity = identity  # of the model
        self._database = database
        self._turns = WeakValueDictionary[str, threading.Semaphore]()
        self._lock = threading.Lock()

    @contextmanager
    def claim(self, key: str) -> Iterator[tuple[Reply | None, bool]]:
        """The stored reply, if any, and whether it took a wait.

        Twins in flight take turns, so that one pays and all agree.
        """
        with self._lock:
            turn = self._turns.setdefault(key, threading.Semaphore())
        if waited := not turn.acquire(blocking=False):
            turn.acquire()
        try:
            yield self._database.get(Reply, key=key), waited
        finally:
            turn.release()

    def keep(self, key: str, body: Body, cost: Cost) -> None:
        text = json.dumps(body, ensure_ascii=False)
        if len(text) <= LARGEST_REPLY_CHARACTERS and redact(text) == text:
            self._database.save(Reply(key=key, made_at=datetime.now(UTC), body=body, cost=cost))
