"""What a reviewer does with a result: promote it, or refuse part of it."""
