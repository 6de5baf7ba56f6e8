"""The configured models, each behind its meter."""

import os
from contextlib import ExitStack
from dataclasses import dataclass

from sgpo.common.seeds import digest
from sgpo.common.text import keep_secret
from sgpo.config import Config, ModelConfig
from sgpo.models.budget import Budget
from sgpo.models.cache import ResponseCache
from sgpo.models.meter import Meter
from sgpo.models.provider import Provider
from sgpo.models.servers import shared_server
from sgpo.store.database import Database


@dataclass(frozen=True)
class ModelClients:
    agent: Meter | None
    proposer: Meter | None
    judge: Meter | None
    routes: dict[str, Meter]
    reviewer: Meter | None = None
    embedding: Meter | None = None

    def route(self, requested: str) -> Meter | None:
        return self.routes.get(requested, self.agent)


def guard_keys(config: Config) -> None:
    """The user's own commands inherit them, and might print one."""
    named = {model.api_key_env for model in config.models.configured().values()}
    for name, value in os.environ.items():
        if name in named or name.endswith(("_API_KEY", "_AUTH_STRING")):
            keep_secret(value.strip())


def open_clients(
    config: Config, database: Database, budget: Budget, closing: ExitStack
) -> ModelClients:
    guard_keys(config)
    meters = {}
    for section, model in config.models.configured().items():
        base_url = model.base_url
        if model.start:
            server = shared_server(model.start, config.folder, f"{section}.start")
            base_url = f"{closing.enter_context(server)}/v1"
        replies = (
            ResponseCache(database, model_identity(config, model)) if config.search.reuse else None
        )
        meters[section] = Meter(Provider(section, model, base_url), budget, replies)
    agent = meters.get("models.agent")
    return ModelClients(
        agent=agent,
        proposer=meters.get("models.proposer", agent),
        judge=meters.get("models.judge", agent),
        routes={name: meters[f'models.routes."{name}"'] for name in config.models.routes},
        reviewer=meters.get("models.reviewer"),
        embedding=meters.get("models.embedding"),
    )


def model_identity(config: Config, model: ModelConfig | None) -> str:
    """Changes whenever the model's replies might."""
    if model is None:
        return ""
    scripts = config.script_digest(model.start)
    vendor = model.name.partition("/")[0].upper()  # litellm also finds a server through these
    ambient = [os.environ.get(f"{vendor}_{name}") for name in ("BASE_URL", "API_BASE")]
    return digest(model.name, model.base_url or ambient, model.max_tokens, model.start, scripts)
