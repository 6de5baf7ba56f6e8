"""sgpo improves an LLM agent harness, and says honestly whether it got better."""
