"""Calls across protocols, by litellm's converters. A call that passes through never imports it."""
