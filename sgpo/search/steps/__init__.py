"""The five steps of a round: request, generate, check, evaluate and select."""
