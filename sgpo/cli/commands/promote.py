"""`sgpo promote`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, RunName
from sgpo.cli.terminal import print_facts, print_json, say


def command(
    run: RunName = None,
    config: ConfigFile = DEFAULT_CONFIG,
    force: Annotated[
        bool, Option("--force", help="Promote it even if the gain is unconfirmed.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Put a run's result on the branch sgpo/RUN. Your files and current branch stay as they are."""
    from sgpo import api

    promotion = api.promote(config, run, force=force)
    if as_json:
        print_json(promotion)
        return
    branch = promotion["branch"]
    top = Path(promotion["repository"])
    git = "git" if Path.cwd().is_relative_to(top) else f"git -C {shlex.quote(os.path.relpath(top))}"
    say(f"The result is on the branch {branch}", "bold green")
    print_facts(
        [
            ("Files", "\n".join(promotion["files"])),
            *(("Warning", warning) for warning in promotion["warnings"]),
            *(("Supersedes", earlier) for earlier in promotion["supersedes"]),
            ("Next", f"{git} show {branch}\nshows the edits and the evidence, for review"),
        ]
    )
