"""Admission: how a round's candidates are measured, and which of them becomes the incumbent."""
