"""Marking the flow runs of killed processes as crashed, since they cannot report it themselves."""

from datetime import timedelta
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger
from prefect.exceptions import PrefectHTTPStatusError
from prefect.states import Crashed

from sgpo.common.logs import get_logger
from sgpo.project import Project
from sgpo.store.history import all_runs
from sgpo_flows.client import TAG

log = get_logger("sgpo.flows")
AUTOMATION = "sgpo: a silent run has crashed"
SILENCE = timedelta(seconds=90)  # three heartbeats
KILLED = "Its process was killed. It can be resumed, and nothing that was paid for is lost."
RECENT_RUNS = 20


def recent_runs(project: Project) -> list[str]:
    """Return the ids of the latest runs, which are also the names of their flow runs."""
    return [run.id for run in all_runs(project.database, limit=RECENT_RUNS)]


def mark_killed(client: SyncPrefectClient, names: list[str], living: UUID | None) -> None:
    """Mark the running flow runs with these names, and their tasks, as crashed, except `living`.

    The caller must hold their project's lock, which proves that their processes are gone.
    """
    if not names:
        return
    named = {"name": {"any_": names}, "id": {"not_any_": [living] if living else None}}
    open_states = {"state": {"type": {"any_": ["RUNNING", "CANCELLING"]}}}
    for task_run in client.read_task_runs(
        flow_run_filter=FlowRunFilter.model_validate(named),
        task_run_filter=TaskRunFilter.model_validate(open_states),
    ):
        client.set_task_run_state(task_run.id, Crashed(message=KILLED), force=True)
    for flow_run in client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(named | open_states)
    ):
        client.set_flow_run_state(flow_run.id, Crashed(message=KILLED), force=True)


def expect_heartbeats(client: SyncPrefectClient) -> None:
    """Add an automation that marks silent flow runs as crashed, even if sgpo never starts again."""
    trigger = {
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "match_related": {"prefect.resource.id": f"prefect.tag.{TAG}"},
        "after": {"prefect.flow-run.heartbeat"},
        "expect": {"prefect.flow-run.*"},
        "for_each": {"prefect.resource.id"},
        "posture": "Proactive",
        "within": SILENCE,
    }
    automation = AutomationCore(
        name=AUTOMATION,
        description=f"Applies to flow runs that are tagged {TAG}.",
        trigger=EventTrigger.model_validate(trigger),
        actions=[
            ChangeFlowRunState(state=StateType.CRASHED, name=None, message=KILLED, force=False)
        ],
    )
    try:
        if not client.read_automations_by_name(AUTOMATION):
            client.create_automation(automation)
    except PrefectHTTPStatusError as refusal:
        status = refusal.response.status_code
        log.info(f"Prefect takes no automation ({status}), so the next start marks a killed run")
