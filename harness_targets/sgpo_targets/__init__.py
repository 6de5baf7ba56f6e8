"""Example harnesses. Each folder with an sgpo.toml is one that `sgpo init` can copy."""
