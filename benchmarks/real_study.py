"""A small `archives` study on a real small model. Each intent is a domain."""

import argparse
import csv
import subprocess
from pathlib import Path

from benchmarks.real_run import MESSAGES_EACH, SGPO, prepare

MESSAGES = 12  # of each intent
# With one level, every second round starts from the archive.
STUDY = """based_on = "archives"
seeds = 3
parallel = 1  # runs that take turns would spoil the model's prompt cache
search = { rounds = 4, schedule = [1], sample = 5, admission = "full", replays = 1 }
budget = { minutes = 600 }  # the example's cap would cut runs short on a slow machine
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the study; one that has begun is resumed")
    parser.add_argument("--image", default="")
    parser.add_argument("--banking77", type=Path, metavar="TRAIN_CSV", required=True)
    parser.add_argument("--one-thread", action="store_true", help="faster beside other work")
    parser.add_argument("--only", default="domain,random", help="the archives to compare")
    options = parser.parse_args()
    if not (folder := options.folder).exists():
        config = prepare(folder, options.image, options.banking77)
        if options.one_thread:
            config.write_text(config.read_text().replace(":360m", ":360m-one-thread"))
        with (folder / "tasks.csv").open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        kept = [[*row, row[1]] for n, row in enumerate(rows) if n % MESSAGES_EACH < MESSAGES]
        with (folder / "tasks.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([[*header, "domain"], *kept])
        (folder / "small.toml").write_text(STUDY)
    subprocess.run([SGPO, "study", "small.toml", "--only", options.only], cwd=folder, check=True)


if __name__ == "__main__":
    main()
