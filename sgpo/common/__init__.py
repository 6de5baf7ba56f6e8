"""Small tools that know nothing of harnesses, models or the store."""
