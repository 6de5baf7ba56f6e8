"""Getting a result to its reviewers: promoting it, rejecting an edit, and the nightly hooks."""
