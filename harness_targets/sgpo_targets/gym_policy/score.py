"""The episode's return, as the environment recorded it, held within the scorer's range."""

import json
import sys
import tomllib
from pathlib import Path

low, high = tomllib.loads(Path("sgpo.toml").read_text())["scorer"]["range"]
episode = json.loads(json.load(sys.stdin)["output"])
grade = {
    "score": min(max(episode["return"], low), high),
    "feedback": f"A return of {episode['return']:.4g} in {episode['steps']} steps.",
    "metrics": {"steps": episode["steps"]},
}
print(json.dumps(grade))
