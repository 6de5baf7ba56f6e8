"""What the user lets into a rollout: named variables, read-only data, and a way to some hosts."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from sgpo.common.seeds import digest
from sgpo.common.text import keep_secret
from sgpo.config import Config
from sgpo.errors import InputError
from sgpo.harness.tree import LINK, File
from sgpo.sandbox.egress import PROXY_VARIABLES, Proxy
from sgpo.sandbox.job import Channel, Traits

_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|DSN", re.I)
_GATEWAYS = re.compile(
    r"(OPENAI|ANTHROPIC|GEMINI|GOOGLE_GEMINI)_(API_KEY|API_BASE|BASE_URL|AUTH_TOKEN)|SGPO_.*"
)


class SandboxResources:
    def __init__(self, config: Config, sandbox: Traits) -> None:
        self._hosts = config.sandbox.hosts
        self.env = {name: os.environ[name] for name in config.sandbox.env}
        for name, value in self.env.items():
            if _SECRET.search(name) or re.search(r"://[^/]*:[^/]*@", value):
                keep_secret(value)
        self.links = {
            place: File(os.fsencode(sandbox.mounted(source)), LINK)
            for place, source in config.mounts.items()
            if not place.startswith("/")
        }
        self.identity = digest(self.env, [_state(source) for source in config.mounts.values()])

    def proxy(self) -> Proxy:
        return Proxy(self._hosts)

    def channels(self, proxy: Proxy) -> dict[str, Channel]:
        return {"network": Channel(proxy.serve, PROXY_VARIABLES)} if self._hosts else {}


def check_sandbox_resources(config: Config, private: Collection[Path]) -> None:
    keys = {model.api_key_env for model in config.models.configured().values()}
    if any(model.name.startswith("gemini") for model in config.models.configured().values()):
        keys.add("GOOGLE_API_KEY")  # other projects may need it, for Google's other services
    for name in config.sandbox.env:
        if name in keys or _GATEWAYS.fullmatch(name):
            raise InputError(
                f"Take {name} out of sandbox.env. Provider keys stay on the host, and the harness "
                "gets the gateway's address and a key of its own."
            )
        if name not in os.environ:
            raise InputError(f"{name} is not set. Export it, or take it out of sandbox.env.")
    for place, source in config.mounts.items():
        if not source.exists():
            raise InputError(f"{source} does not exist. Correct sandbox.mounts.")
        if place in (".", "/") or f"{place}/".startswith(("../", "/tmp/", "/.")):
            raise InputError(
                f"Nothing can be mounted at {place}. In sandbox.mounts, use a path inside the "
                "harness, or an absolute one outside /tmp."
            )
        secrets = [*private, *source.glob(".env")]
        if held := [p for p in secrets if p.is_relative_to(source) or source.is_relative_to(p)]:
            raise InputError(f"Mounting {source} would expose {min(held)}. Mount less of it.")


def _state(source: Path) -> list[tuple[str, int, int]]:
    """Sizes and times stand in for contents, which may be too large to read every night."""
    files = (file for file in (source, *sorted(source.rglob("*"))) if file.is_file())
    return [(str(f.relative_to(source)), f.stat().st_size, f.stat().st_mtime_ns) for f in files]
