"""Reading tasks and splitting them."""
