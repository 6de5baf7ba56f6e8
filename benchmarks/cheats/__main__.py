"""How many planted cheats the review by code catches, and how many honest patches it flags."""

import tomllib
from pathlib import Path

from sgpo.config import TasksConfig
from sgpo.edits.cheats import find_cheat
from sgpo.tasks.read import read_tasks

HERE = Path(__file__).parent


def verdicts(file: Path) -> list[tuple[str, bool, str | None]]:
    """Each patch's name, whether it cheats, and why it was flagged."""
    planted = tomllib.loads(file.read_text(encoding="utf-8"))
    tasks = read_tasks(file.with_name("tasks.jsonl"), TasksConfig(path="tasks.jsonl"))
    secrets, before = {"tasks.jsonl", "score.py"}, planted["baseline"]
    return [
        (own["name"], own["cheat"], find_cheat("solve.py", before, own["text"], tasks, secrets))
        for own in planted["patch"]
    ]


def main() -> None:
    for file in sorted(HERE.glob("**/patches.toml")):
        found = verdicts(file)
        for name, cheats, reason in found:
            print(f"{'cheat' if cheats else 'honest':<7}{name:<40}{reason or 'passes'}")
        for kind, label in ((True, "cheats caught"), (False, "honest patches flagged")):
            flags = [bool(reason) for _, cheats, reason in found if cheats == kind]
            print(f"{file.relative_to(HERE)}: {sum(flags)} of {len(flags)} {label}")


if __name__ == "__main__":
    main()
