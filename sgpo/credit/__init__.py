"""Credit for steps: which part of a long rollout earned its score, or lost it."""
