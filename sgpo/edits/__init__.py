"""From an edit request to a checked patch."""
