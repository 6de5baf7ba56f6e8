"""Running a run that has begun, under Prefect or directly."""

from sgpo.logs import get_logger, json_lines, logging_to
from sgpo.project import Project
from sgpo.search.lifecycle import conduct, tracked
from sgpo.search.loop import directly
from sgpo.store.records import Run

log = get_logger(__name__)


def launch(project: Project, run_id: str, prefect: bool) -> None:
    config = project.config
    if project.database.one(Run, id=run_id).status == "finished":
        log.info(f"Run {run_id} has finished already")
        return
    log_file = config.state_folder / "logs" / f"{run_id}.jsonl"
    with tracked(project, run_id), logging_to(json_lines(log_file)):
        if prefect:
            from sgpo_flows.evolve import evolve  # noqa: PLC0415 - slow to import
            from sgpo_flows.server import prefect_server  # noqa: PLC0415

            with prefect_server():
                evolve(str(config.file), run_id)
        else:
            conduct(config, run_id, directly)
