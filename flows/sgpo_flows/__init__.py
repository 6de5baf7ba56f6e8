"""Prefect flows: thin wrappers around sgpo's steps."""
