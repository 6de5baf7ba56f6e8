"""One nightly deployment for each harness."""

from datetime import datetime
from typing import cast
from uuid import UUID
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import DeploymentApplyError, RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone_name

from sgpo.common.logs import get_logger
from sgpo.config import Config
from sgpo.errors import InputError, Outage
from sgpo.project import Project
from sgpo.search.preflight import check_search
from sgpo.store.records import Record
from sgpo_flows.client import TAG, prefect_client
from sgpo_flows.nightly import nightly
from sgpo_flows.schedule import next_night

log = get_logger("sgpo.flows")


class Plan(Record):
    """A deployment's name, its sgpo.toml, and when it runs."""

    name: str
    config: str
    cron: str
    timezone: str
    notify: str | None
    next_run: datetime | None = None  # None while the schedule is paused


def plan_for(config: Config) -> Plan:
    """Return a harness's plan, or raise `InputError` now for what would fail every night."""
    cron, timezone = config.nightly.cron, config.nightly.timezone or get_localzone_name() or "UTC"
    try:
        ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"There is no time zone {timezone!r}. Name one like Europe/Oslo."
        ) from None
    try:
        CronSchedule(cron=cron, timezone=timezone)
    except ValueError:
        raise InputError(
            f"{cron!r} is no cron expression. Give minute, hour, day, month and weekday: "
            '"0 2 * * *" is 02:00 every night.'
        ) from None
    with Project(config) as project:
        try:
            check_search(project)
        except InputError as problem:
            if not config.nightly.before_run:
                raise InputError(f"{config.file}: {problem}") from None
            log.warning(f"{config.file}: unless before_run cures it, nights will fail: {problem}")
        name, notify = project.name, config.nightly.notify
    return Plan(name=name, config=str(config.file), cron=cron, timezone=timezone, notify=notify)


def deploy(runner: Runner, plan: Plan) -> tuple[UUID, Plan]:
    """Register the deployment, and return its id, and its plan with the time of the next run."""
    is_paused, is_scheduled = _switches(plan)
    cron = CronSchedule(cron=plan.cron, timezone=plan.timezone)
    deployment = RunnerDeployment.from_flow(
        nightly,
        name=plan.name,
        schedules=[DeploymentScheduleCreate(schedule=cron, active=is_scheduled)],
        paused=is_paused,
        parameters=plan.model_dump(include={"config", "notify"}),
        tags=[TAG, plan.name],
        description="Evolves one harness each night. A parameter left empty comes from sgpo.toml.",
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    try:
        deployed = cast(UUID, runner.add_deployment(deployment))
    except DeploymentApplyError as error:  # Prefect wraps a busy server's 503 in this too
        raise Outage(f"Prefect's server did not take the deployment {plan.name}: {error}") from None
    first = None if is_paused else next_night(deployed)
    return deployed, plan.replace(next_run=first and first.astimezone(ZoneInfo(plan.timezone)))


def _switches(plan: Plan) -> tuple[bool, bool]:
    """Return whether the user has paused the deployment, and whether its schedule is on."""
    with prefect_client() as client:
        try:
            known = client.read_deployment_by_name(f"{nightly.name}/{plan.name}")
        except ObjectNotFound:
            return False, True
    return known.paused, all(schedule.active for schedule in known.schedules)
