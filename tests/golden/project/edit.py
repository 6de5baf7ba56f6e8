"""Teaches each target the kind of one failed task."""

import json
import sys

request = json.load(sys.stdin)
kinds = [failure["input"].split()[0] for failure in request["failures"]] or ["nothing"]
for target in request["targets"]:
    with open(target["path"], "a") as file:
        file.write(f"handle {kinds[request['seed'] % len(kinds)]}\n")
