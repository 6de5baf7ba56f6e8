"""Digests and randomness that depend only on their inputs, so that resuming repeats them."""

import hashlib
import json
import random


def digest(*parts: object) -> str:
    """Return a 32-character hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def seed_for(*parts: object) -> int:
    """Return a seed derived from the parts. It has 31 bits, which every provider accepts."""
    return int(digest(*parts), 16) % 2**31


def rng_for(*parts: object) -> random.Random:
    """Return a random number generator whose draws depend on the parts alone."""
    return random.Random(digest(*parts))
