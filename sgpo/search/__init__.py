"""The search. Start reading at `loop.py`."""
