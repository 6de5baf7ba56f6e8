"""Rollouts and their scores."""
