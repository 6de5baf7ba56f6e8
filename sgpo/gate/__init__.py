"""`sgpo compare`: the gate for people's own changes."""
