"""How Prefect sends its events, such as a task's change of state, while our flows run."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefect.events.clients import PrefectCloudEventsClient, PrefectEventsClient
from prefect.events.worker import EventsWorker, emit_events_to_cloud
from prefect.settings import get_current_settings


@contextmanager
def events_without_backoff() -> Iterator[None]:
    """Have Prefect retry an event only once, and at once.

    By default it retries each for about ten seconds, and it empties its queue before the process
    exits. With the server down, a paused run would take minutes to exit. A short outage still
    loses nothing, since the client sends its unconfirmed events again when it next connects.
    """
    client = PrefectCloudEventsClient if emit_events_to_cloud() else PrefectEventsClient
    url = get_current_settings().api.url
    EventsWorker.set_client_override(client, api_url=url, reconnection_attempts=1)
    try:
        yield
    finally:
        EventsWorker.set_client_override(None)
