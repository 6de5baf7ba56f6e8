"""`sgpo diff`."""

import sys

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, RunName
from sgpo.cli.terminal import out, print_json, say
from sgpo.common.text import printable

COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def command(
    run: RunName = None, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False
) -> None:
    """Print what a run changed. The patch suits `git apply` in harness.path."""
    from sgpo import api

    found, patch = api.diff(config, run)
    if as_json:
        about = found.model_dump(include={"baseline", "incumbent", "verdict"})
        print_json({"run": found.id, **about, "patch": patch.decode(errors="replace")})
    else:
        print_patch(patch)


def print_patch(patch: bytes) -> None:
    """Print a patch in colour on a terminal, and elsewhere byte for byte."""
    if out.is_terminal:
        for line in printable(patch.decode(errors="replace")).splitlines():
            say(line, COLOURS.get(line[:1], ""))
    else:
        sys.stdout.buffer.write(patch)
