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
from sgpo_flows.waiting import WAITING

log = get_logger("sgpo.flows")
AUTOMATION = "sgpo: a silent run has crashed"
SILENCE = timedelta(seconds=90)  # three heartbeats
KILLED = "Its process was killed. It can be resumed, and nothing that was paid for is lost."
RECENT_RUNS = 20


def recent_runs(project: Project) -> list[str]:
    """Return the ids of the latest runs, which are also the names of their flow runs."""
    return [run.id for run in all_runs(project.database, limit=RECENT_RUNS)]


def mark_killed(client: SyncPrefectClient, names: list[str], living: UUID | None) -> None:
    """Mark the running flow runs with these names, and their tasks, as crashed.

    The caller must hold their project's run lock, which proves that their processes are gone. A
    night that is waiting holds only its own lock, so a flow that calls this spares it.

    Args:
        client: An open client.
        names: The ids of runs or studies.
        living: The caller's own flow run, or None if it holds the night's lock too.
    """
    if not names:
        return
    open_states = {"state": {"type": {"any_": ["RUNNING", "CANCELLING"]}}}
    named = FlowRunFilter.model_validate({"name": {"any_": names}} | open_states)
    for flow_run in client.read_flow_runs(flow_run_filter=named):
        is_waiting_night = flow_run.deployment_id and flow_run.state_name == WAITING
        if flow_run.id == living or (living and is_waiting_night):
            continue
        client.set_flow_run_state(flow_run.id, Crashed(message=KILLED), force=True)
    dead = {"name": {"any_": names}, "id": {"not_any_": [living] if living else None}}
    for task_run in client.read_task_runs(
        flow_run_filter=FlowRunFilter.model_validate(dead),
        task_run_filter=TaskRunFilter.model_validate(open_states),
    ):
        client.set_task_run_state(task_run.id, Crashed(message=KILLED), force=True)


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
