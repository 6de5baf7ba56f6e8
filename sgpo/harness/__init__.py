"""Agents and routing as files, and the built-in runtime. Also runs inside the sandbox."""
