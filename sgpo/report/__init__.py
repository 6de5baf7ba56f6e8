"""What the store says about a run, for people and for scripts."""
