from contextlib import ExitStack, suppress

import httpx
import pytest

from benchmarks.held_gateway import held_gateway

KEY = "the-providers-own-key"


@pytest.fixture
def hold(provider, monkeypatch):
    """Opens a gateway to the provider. Keywords are the agent model's settings."""
    monkeypatch.setenv("PROVIDER_KEY", KEY)
    with ExitStack() as stack:

        def open_gateway(budget=None, routes=None, concurrency=1, **model):
            agent = provider.model(api_key_env="PROVIDER_KEY", **model)
            sections = {"budget": budget or {}, "sandbox": {"concurrency": concurrency}}
            models = {"agent": agent, "routes": routes or {}}
            return stack.enter_context(held_gateway(models, **sections))

        yield open_gateway


@pytest.fixture(scope="session")
def post():
    """Sends a JSON body to a held gateway. It gives None if the job was killed for it."""
    with httpx.Client(timeout=60) as client:

        def send(held, path, body):
            with suppress(httpx.TransportError):
                headers = {"authorization": f"Bearer {held.key}"}
                return client.post(held.url + path, json=body, headers=headers)

        yield send
