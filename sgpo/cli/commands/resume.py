"""`sgpo resume`."""

from functools import partial

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, NoPrefect, RunName


def command(
    run: RunName = None,
    config: ConfigFile = DEFAULT_CONFIG,
    no_prefect: NoPrefect = False,
    as_json: Json = False,
) -> None:
    """Continue a run that was paused, interrupted or killed."""
    from sgpo import api
    from sgpo.cli.summary import print_summary, show_progress

    watch = partial(show_progress, config, as_json)
    print_summary(api.resume(config, run, prefect=not no_prefect, watch=watch), config, as_json)
