"""The paper's three studies on `agentx`, with its simulated model, at a tenth of the rollouts."""

import argparse
import time
from pathlib import Path

from benchmarks.agentx_inline import inline
from benchmarks.agentx_tokens import write_example
from sgpo import cli
from sgpo.cli.terminal import ConsoleHandler
from sgpo.common.logs import logging_to

# One replay for three, and 9 rounds for 30. The seeds, the tasks and the conditions are all there.
TENTH = """based_on = "{name}"
budget.tokens = 1_000_000_000
search = {{ replays = 1, rounds = {rounds} }}
release.replays = 1
"""
ROUNDS = {"e1": 9, "e2": 9, "e3": 4}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the studies; one that has begun is resumed")
    parser.add_argument("names", nargs="*", default=list(ROUNDS))
    options, flags = parser.parse_known_args()  # the rest go to `sgpo study`
    for name in options.names:
        folder = options.folder.resolve() / name
        if not folder.exists():
            write_example(folder)
        (file := folder / f"{name}.toml").write_text(TENTH.format(name=name, rounds=ROUNDS[name]))
        words = ["study", str(file), "--no-prefect", *flags]
        began = time.process_time()
        with inline(folder), logging_to(ConsoleHandler()):
            cli.app(words, standalone_mode=False)
        print(f"{name} took {(time.process_time() - began) / 60:.1f} minutes of CPU, without git's")


if __name__ == "__main__":
    main()
