"""The providers that sgpo calls directly: their protocols, addresses and keys.

Names and variables follow litellm's, so that one `name` serves direct and translated calls.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from sgpo.config import ModelConfig
from sgpo.errors import InputError
from sgpo.models.calls import Request
from sgpo.models.catalogue import listed_vendor
from sgpo.models.translation.library import load_litellm

_OPENAI = ("chat", "responses", "embeddings")


@dataclass(frozen=True)
class Vendor:
    protocols: Sequence[str] = ()  # sgpo's own calls use the first
    url: str | None = None
    key_variables: Sequence[str] = ()  # beside VENDOR_API_KEY
    url_variables: Sequence[str] = ()  # beside VENDOR_BASE_URL and VENDOR_API_BASE
    hosted: bool = True


_OLLAMA = Vendor(_OPENAI, "http://localhost:11434", (), ["OLLAMA_API_BASE"], hosted=False)
VENDORS = {
    "openai": Vendor(_OPENAI, "https://api.openai.com/v1"),
    "azure": Vendor(_OPENAI, None, ["AZURE_OPENAI_API_KEY"], ["AZURE_OPENAI_ENDPOINT"]),
    "anthropic": Vendor(["messages"], "https://api.anthropic.com"),
    "gemini": Vendor(["gemini"], "https://generativelanguage.googleapis.com", ["GOOGLE_API_KEY"]),
    "openrouter": Vendor(_OPENAI, "https://openrouter.ai/api/v1", ["OR_API_KEY"]),
    "groq": Vendor(["chat", "responses"], "https://api.groq.com/openai/v1"),
    "xai": Vendor(["chat", "responses"], "https://api.x.ai/v1"),
    "deepseek": Vendor(["chat"], "https://api.deepseek.com"),
    "cerebras": Vendor(["chat"], "https://api.cerebras.ai/v1"),
    "together_ai": Vendor(
        ["chat", "embeddings"],
        "https://api.together.xyz/v1",
        ["TOGETHER_API_KEY", "TOGETHERAI_API_KEY"],
    ),
    "hosted_vllm": Vendor(_OPENAI, hosted=False),
    "ollama": _OLLAMA,
    "ollama_chat": _OLLAMA,
}


@dataclass(frozen=True)
class Address:
    """Where one configured model is served, and with which key."""

    vendor: str
    own_url: str | None  # if it is not the vendor's usual one
    key: str | None
    key_source: str  # for messages
    api_version: str | None
    protocols: Sequence[str]  # in which it is called directly; other calls go through litellm
    bearer: bool  # the key is a token, which goes in `Authorization` whatever the protocol

    @property
    def lacks_key(self) -> bool:
        """Whether it is a hosted provider that is called directly, with no key to send."""
        return (
            bool(self.protocols and not (self.key or self.own_url)) and VENDORS[self.vendor].hosted
        )

    @property
    def litellm_url(self) -> str | None:
        """The address in the form that litellm expects for this vendor."""
        if not self.own_url:
            return None
        if self.vendor == "gemini":
            return f"{_without_version(self.own_url)}/v1beta"
        bare = self.vendor == "anthropic" or self.vendor.startswith("ollama")
        return _without_version(self.own_url) if bare else self.own_url

    def url(self, request: Request, model: str) -> str:
        """Return the address of the request's endpoint, without a query."""
        base = (self.own_url or VENDORS[self.vendor].url or "").rstrip("/")
        path = request.endpoint.path.format(model=quote(model, safe=""), id=request.response_id)
        if self.vendor == "azure":
            root = re.sub(r"/openai(/.*)?$", "", base) + "/openai"
            if not self.query(request).get("api-version", "").startswith("20"):
                return f"{root}/v1{path}"
            if request.endpoint.protocol == "responses":
                return root + path
            return f"{root}/deployments/{quote(model, safe='')}{path}"
        root = _without_version(base)
        if request.endpoint.protocol == "gemini":
            return f"{root}/{request.version or 'v1beta'}{path}"
        if request.endpoint.protocol == "messages" or self.vendor.startswith("ollama"):
            return f"{root}/v1{path}"
        return base + path

    def query(self, request: Request) -> dict[str, str]:
        """Return the request's query, with the version that Azure needs and others do not."""
        query = dict(request.query)
        version = self.api_version or query.get("api-version")
        query.pop("api-version", None)
        if version and (self.api_version or self.vendor == "azure"):
            query["api-version"] = version
        return query

    def key_header(self, request: Request) -> dict[str, str]:
        if not self.key:
            return {}
        if self.vendor == "azure":
            return {"api-key": self.key}
        if request.endpoint.protocol == "gemini":
            return {"x-goog-api-key": self.key}
        if request.endpoint.protocol == "messages" and not (self.bearer or request.bearer):
            return {"x-api-key": self.key}
        return {"authorization": f"Bearer {self.key}"}


def split_name(section: str, name: str) -> tuple[str, str]:
    """Return the vendor and its own name for the model.

    Raises:
        InputError: Nobody is known to serve it.
    """
    prefix, _, model = name.partition("/")
    if model and prefix in VENDORS:
        return prefix, model
    if not model and (vendor := listed_vendor(name)) in VENDORS:
        return str(vendor), name
    litellm = load_litellm()
    try:
        model, vendor = litellm.get_llm_provider(name)[:2]
    except litellm.BadRequestError:
        raise InputError(
            f"{section}.name: sgpo cannot tell who serves {name!r}. "
            f"Put the provider first, as in openai/{name}."
        ) from None
    return str(vendor), model


def ambient_url(vendor: str) -> str | None:
    """Return the vendor's address from the environment, if it is there."""
    usual = [f"{vendor.upper()}_{name}" for name in ("BASE_URL", "API_BASE")]
    return _first_set([*usual, *VENDORS.get(vendor, Vendor()).url_variables])


def find_address(section: str, config: ModelConfig, started_url: str | None) -> Address:
    """Return where the model is served, from its settings and the environment.

    Raises:
        InputError: Its vendor is unknown, or has no usual address and none is set.
    """
    name, model = split_name(section, config.name)
    vendor = VENDORS.get(name, Vendor())
    own_url = started_url or config.base_url or ambient_url(name)
    if (config.protocols or vendor.protocols) and not (own_url or vendor.url):
        raise InputError(f"{config.name} needs an address. Set {section}.base_url.")
    variables = [config.api_key_env] if config.api_key_env else _usual_key_variables(name)
    key = None if config.start and not config.api_key_env else _first_set(variables)
    protocols = config.protocols or vendor.protocols
    # litellm alone knows Azure's other ways to sign in, and routes such as openai/responses/NAME.
    if (name == "azure" and ("/" in model or not key)) or model.startswith("responses/"):
        protocols = ()
    token = _first_set(["ANTHROPIC_AUTH_TOKEN"]) if name == "anthropic" and not key else None
    version = config.api_version or (_first_set(["AZURE_API_VERSION"]) if name == "azure" else None)
    source = config.api_key_env or f"{variables[0]}, or set {section}.api_key_env"
    return Address(name, own_url, key or token, source, version, protocols, bool(token))


def _without_version(url: str) -> str:
    return re.sub(r"(/v1(alpha|beta)?(/messages)?)?/?$", "", url)


def _usual_key_variables(vendor: str) -> list[str]:
    return [f"{vendor.upper()}_API_KEY", *VENDORS.get(vendor, Vendor()).key_variables]


def _first_set(variables: Sequence[str]) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)
