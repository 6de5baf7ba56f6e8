"""Source files: their tokens, their structure, and the numbers in them."""
