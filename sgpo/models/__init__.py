"""Model calls: the provider, the budget, the meter and its HTTP gateway."""
