"""Credit assignment: which steps of a long rollout earned its score, or lost it."""
