"""Source files: their tokens, their shape, and the numbers in them."""
