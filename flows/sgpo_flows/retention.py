"""Deleting a project's old flow runs from Prefect, with their tasks, logs and artifacts.

Prefect's own vacuum service is not used, since it would also delete the user's other flow runs.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter
from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError

from sgpo.common.logs import get_logger
from sgpo.project import Project
from sgpo_flows.client import TAG

log = get_logger("sgpo.flows")
MOST_AT_ONCE = 100  # flow runs, so that a long history does not hold a run up
_ENDED = ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]


def prune_flow_runs(client: SyncPrefectClient, project: Project) -> None:
    """Delete the project's ended flow runs that are older than `store.keep_days`."""
    if not project.config.nightly.gc:
        return
    cutoff = datetime.now(UTC) - timedelta(days=min(project.config.store.keep_days, 36_500))
    old = {
        "tags": {"all_": [TAG, project.name]},
        "state": {"type": {"any_": _ENDED}},
        "expected_start_time": {"before_": cutoff},
    }
    found = client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(old), limit=MOST_AT_ONCE
    )
    try:
        for flow_run in found:
            _delete(client, flow_run.id)
    except PrefectHTTPStatusError as refusal:  # a key may have no right to delete
        log.warning(f"Prefect did not delete old flow runs ({refusal.response.status_code}).")


def _delete(client: SyncPrefectClient, flow_run: UUID) -> None:
    """Delete a flow run. The server deletes its tasks and logs too, but not its artifacts."""
    own = ArtifactFilter.model_validate({"flow_run_id": {"any_": [flow_run]}})
    with suppress(ObjectNotFound):  # someone else has just deleted it
        for artifact in client.read_artifacts(artifact_filter=own):
            client.delete_artifact(artifact.id)
        client.delete_flow_run(flow_run)
