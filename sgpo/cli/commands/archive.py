"""`sgpo archive`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from sgpo.cli.commands.diff import print_patch
from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, RunName, with_config
from sgpo.cli.terminal import print_facts, print_json, print_table, say
from sgpo.common.text import count, duration

if TYPE_CHECKING:
    from sgpo.report.archive import ArchivedSnapshot


def command(
    run: RunName = None,
    config: ConfigFile = DEFAULT_CONFIG,
    diff: Annotated[
        str | None,
        Option(metavar="SLOT", help="Print the patch from the incumbent to this slot's snapshot."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the archive's entries, or show one against the incumbent."""
    from sgpo import api
    from sgpo.report.summary_text import SIMULATED

    if diff is not None:
        listing, entry, patch = api.archive_diff(config, run, diff)
        if as_json:
            about = {"incumbent": listing.incumbent, "patch": patch.decode(errors="replace")}
            print_json(entry.model_dump(mode="json") | about)
        else:
            print_patch(patch)
        return
    listing = api.archive(config, run)
    if as_json:
        print_json(listing.model_dump(mode="json"))
        return
    if not listing.entries:
        say(
            f"The archive of run {listing.run} is empty. Valid candidates fill it, unless "
            "search.archive or search.method keeps none."
        )
        return
    say(f"The {listing.policy} archive of run {listing.run}, scored on validation", "bold")
    if listing.simulated:
        say(SIMULATED, "yellow")
    headers = ("slot", "snapshot", "domain", "on it", "score", "age", "last edit", "")
    print_table(headers, map(_row, listing.entries))
    say()
    score = (
        "" if listing.incumbent_score is None else f", which scores {listing.incumbent_score:.3f}"
    )
    commands = ("sgpo archive --diff SLOT", "sgpo run --from SNAPSHOT")
    steps = "\n".join(with_config(command, config) for command in commands)
    print_facts([("Incumbent", f"{listing.incumbent[:8]}{score}"), ("Next", steps)])


def _row(entry: "ArchivedSnapshot") -> tuple[object, ...]:
    from sgpo.report.archive import short_slot

    days = entry.age_days
    return (
        short_slot(entry),
        entry.snapshot[:8],
        entry.domain,
        None if entry.domain_score is None else f"{entry.domain_score:.3f}",
        f"{entry.score:.3f}",
        count(int(days), "day") if days >= 1 else duration(days * 86_400),
        entry.edit,
        "incumbent" if entry.is_incumbent else None,
    )
