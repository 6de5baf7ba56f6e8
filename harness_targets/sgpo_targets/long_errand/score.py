"""The milestones, as the town recorded them. sgpo works out the partial credit."""

import json
import sys

case = json.load(sys.stdin)
legs, errand = len(case["task"]["metadata"]["legs"]), json.loads(case["output"])
names = [*(f"delivery {number}" for number in range(1, legs + 1)), "home"]
gate = {"name": "nothing lost", "passed": not errand["misdelivered"], "gate": True, "weight": 0}
chain = [
    {"name": name, "passed": n < errand["done"] + errand["finished"], "after": names[:n][-1:]}
    for n, name in enumerate(names)
]
print(json.dumps({"milestones": [gate, *chain], "metrics": {"steps": errand["steps"]}}))
