"""Replies that were paid for, kept so that the same call in another rollout costs nothing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from weakref import WeakValueDictionary

from sgpo.common.text import redact
from sgpo.models.calls import Request, Response
from sgpo.models.reading import parse_response
from sgpo.store.database import Database
from sgpo.store.records import Cost, Reply

LARGEST_REPLY_BYTES = 1_000_000  # a corpus of embeddings for each task would fill the store


class ResponseCache:
    """The stored replies of one configured model."""

    def __init__(self, database: Database, identity: str) -> None:
        self.identity = identity  # of the model
        self._database = database
        self._turns = WeakValueDictionary[str, threading.Semaphore]()
        self._lock = threading.Lock()

    @contextmanager
    def claim(self, key: str) -> Iterator[bool]:
        """Hold the key, and yield whether that took a wait.

        Identical calls in flight take turns, so that one pays and all get the same reply.
        """
        with self._lock:
            turn = self._turns.setdefault(key, threading.Semaphore())
        if waited := not turn.acquire(blocking=False):
            turn.acquire()
        try:
            yield waited
        finally:
            turn.release()

    def find(self, key: str, request: Request) -> tuple[Response, Cost] | None:
        """Return the stored response with what it cost, if there is one."""
        if not (reply := self._database.get(Reply, key=key)):
            return None
        headers = {"content-type": reply.body["content_type"]}
        return parse_response(request, 200, headers, reply.body["content"].encode()), reply.cost

    def keep(self, key: str, response: Response, cost: Cost) -> None:
        """Store the response, unless it is large or holds a secret."""
        text = response.content.decode(errors="replace")
        if len(response.content) <= LARGEST_REPLY_BYTES and redact(text) == text:
            body = {"content_type": response.headers.get("content-type", ""), "content": text}
            self._database.save(Reply(key=key, made_at=datetime.now(UTC), body=body, cost=cost))
