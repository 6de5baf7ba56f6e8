"""The nights that Prefect has scheduled."""

from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import AwaitingRetry

from sgpo_flows.client import prefect_client


def next_night(deployment: UUID) -> datetime | None:
    """Return when a deployment next runs, or None if its schedule is paused."""
    with prefect_client() as client:
        # Schedule the coming runs now. The server would take up to a minute to do it.
        client.request(
            "POST", "/deployments/{id}/schedule", path_params={"id": deployment}, json={}
        )
        coming = _nights(client, deployment, after_=datetime.now(UTC))
    return next((n.expected_start_time for n in coming if n.state and n.state.is_scheduled()), None)


def is_superseded(night: UUID) -> bool:
    """Whether a later night was already due when this one started, as happens after downtime."""
    with prefect_client() as client:
        own = client.read_flow_run(night)
        if not (own.auto_scheduled and own.deployment_id):
            return False
        pending = (s.timestamp for s in client.read_flow_run_states(night) if s.is_pending())
        started = min(pending, default=datetime.now(UTC))
        due = _nights(client, own.deployment_id, after_=own.expected_start_time, before_=started)
    return any(other.id != night for other in due)


def retry_crashed_night(deployment: UUID, latest_run: str, hours: float) -> bool:
    """Have the night of the latest run go on now, if it crashed and its hours have not passed."""
    cut_short = {
        "name": {"any_": [latest_run]},
        "deployment_id": {"any_": [deployment]},
        "state": {"type": {"any_": ["CRASHED"]}},
        "start_time": {"after_": datetime.now(UTC) - timedelta(hours=hours)},
    }
    with prefect_client() as client:
        found = client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(cut_short))
        for night in found:
            client.set_flow_run_state(night.id, AwaitingRetry(), force=True)
    return bool(found)


def _nights(client: SyncPrefectClient, deployment: UUID, **times: Any) -> list[FlowRun]:
    found = client.read_flow_runs(
        deployment_filter=DeploymentFilter.model_validate({"id": {"any_": [deployment]}}),
        flow_run_filter=FlowRunFilter.model_validate({"expected_start_time": times}),
        sort=FlowRunSort.EXPECTED_START_TIME_ASC,
    )
    return [night for night in found if night.auto_scheduled]
