"""Looking after the store: getting data out, and pruning it."""
