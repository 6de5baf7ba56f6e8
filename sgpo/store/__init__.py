"""All state: SQL tables and git snapshots."""
