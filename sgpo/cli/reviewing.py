"""The commands of a reviewer: promote and reject."""

from typing import Annotated

from typer import Option

from sgpo.cli.options import DEFAULT_CONFIG, ConfigFile, Json, RunName
from sgpo.cli.terminal import print_facts, print_json, say


def promote(
    name: RunName = None,
    config: ConfigFile = DEFAULT_CONFIG,
    force: Annotated[bool, Option("--force", help="Even if the gain is unconfirmed.")] = False,
    as_json: Json = False,
) -> None:
    """Put a run's result on the branch sgpo/RUN. Your files and current branch stay as they are."""
    from sgpo.config import load_config
    from sgpo.delivery.promote import promote_run
    from sgpo.project import Project
    from sgpo.store.history import find_run

    with Project(load_config(config)) as project:
        promotion = promote_run(project, find_run(project.database, name), force)
    if as_json:
        print_json(promotion.model_dump(mode="json"))
        return
    say(f"The result is on the branch {promotion.branch}", "bold green")
    warnings = [("Warning", warning) for warning in promotion.warnings]
    warnings += [("Supersedes", branch) for branch in promotion.supersedes]
    review = f"git show {promotion.branch}\nshows the edits and the evidence, for review"
    print_facts([("Files", "\n".join(promotion.files)), *warnings, ("Next", review)])


def reject(
    edit: Annotated[int, Option(metavar="N", help="The edit's number in `sgpo show`.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why. Proposers see it from now on.")],
    name: RunName = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Drop one edit from a run's result, and keep the rest."""
    from sgpo.cli.summaries import print_summary
    from sgpo.config import load_config
    from sgpo.delivery.reject import reject_edit
    from sgpo.project import Project
    from sgpo.report.summary import summarise
    from sgpo.search.lifecycle import run_lock
    from sgpo.store.history import find_run

    with Project(load_config(config)) as project, run_lock(project):
        run = reject_edit(project, find_run(project.database, name), edit, reason)
        print_summary(summarise(project, run), config, as_json)
    if not as_json:
        say(f"If you promoted this run, the branch sgpo/{run.id} still holds the refused edit.")
