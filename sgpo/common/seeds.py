"""Digests and randomness that depend only on their inputs, so that resuming repeats them."""

import hashlib
import json
import random


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def seed_for(*parts: object) -> int:
    """A seed that fits every provider's 31 bits."""
    return int(digest(*parts), 16) % 2**31


def rng_for(*parts: object) -> random.Random:
    return random.Random(digest(*parts))
