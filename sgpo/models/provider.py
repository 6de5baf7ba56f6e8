"""One model behind litellm: a single attempt at a call, its price, and what its errors mean."""

import gc
import os
import re
import time
import warnings
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

from sgpo.common.text import keep_secret, redact, trim
from sgpo.config import ModelConfig
from sgpo.errors import InputError, Outage, SgpoError

Body = dict[str, Any]
# Some providers report a spent account as a bad request.
_ACCOUNT = re.compile(
    r"credit balance|insufficient.(credit|balance|fund)|quota|billing.(hard.)?limit"
    r"|(usage|spend|spending).limit|account\b.{0,20}suspended",
    re.I,
)


class Rejected(SgpoError):
    """The provider will never accept this request: the caller's fault, and no outage."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(Outage):
    def __init__(self, message: str, billed: bool, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.billed = billed
        self.retry_after_seconds = retry_after_seconds


class RateLimited(Unavailable):
    crowded = False  # other calls were in flight, so sending fewer at once may cure it


def is_embedding(request: Body) -> bool:
    return "input" in request


@cache
def _litellm() -> Any:
    # Without these it downloads prices, and loads a .env from above its own folder.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    warnings.filterwarnings("ignore", module="pydantic")  # about litellm's own types
    import litellm  # noqa: PLC0415 - takes seconds

    litellm.disable_hf_tokenizer_download = True
    litellm.suppress_debug_info = True
    litellm.telemetry = False
    gc.freeze()  # its objects are many and permanent, and each collection would walk them all
    return litellm


class Provider:
    def __init__(self, section: str, config: ModelConfig, base_url: str | None) -> None:
        self.section, self.config = section, config
        self._base_url = base_url
        self._litellm = _litellm()
        try:
            self._vendor = self._litellm.get_llm_provider(config.name)[1]
        except self._litellm.BadRequestError:
            raise InputError(
                f"{section}.name: litellm cannot tell who serves {config.name!r}. "
                f"Put the provider first, as in openai/{config.name}."
            ) from None
        self._key = self._find_key()
        self._listed = self._is_listed()

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        if prices := self.config.usd_per_million:
            return (input_tokens * prices[0] + output_tokens * prices[1]) / 1e6
        if not self._listed:
            return None
        return float(
            sum(self._litellm.cost_per_token(self.config.name, input_tokens, output_tokens))
        )

    def complete(self, request: Body, timeout_seconds: float) -> Body:
        call = self._litellm.embedding if is_embedding(request) else self._litellm.completion
        try:
            response = call(
                model=self.config.name,
                api_base=self._base_url,
                api_key=self._key,
                timeout=timeout_seconds,
                max_retries=0,  # its own retries would be billed without a reservation
                drop_params=True,
                **request,
            )
        except Exception as error:  # litellm's errors share no base class of their own
            meaning = self._meaning(error)
            if (
                is_embedding(request)
                and self.section == "models.agent"
                and not isinstance(meaning, Outage)
            ):
                meaning = InputError(f"{meaning} An embedding model needs its own [models.routes].")
            raise meaning from None
        body: Body = response.model_dump(exclude_none=True, warnings=False)
        return body

    def _find_key(self) -> str | None:
        if variable := self.config.api_key_env:
            key = os.environ[variable].strip()
            keep_secret(key)
            return key
        usual = os.environ.get(f"{self._vendor.upper()}_API_KEY")
        keep_secret(usual or "")
        # A server of one's own needs no key, but the client insists on one.
        return "none" if self.config.start or (self._base_url and not usual) else None

    def _is_listed(self) -> bool:
        names = (self.config.name, self.config.name.removeprefix(f"{self._vendor}/"))
        return any(self._litellm.model_cost.get(n, {}).get("input_cost_per_token") for n in names)

    def _meaning(self, error: Exception) -> SgpoError:
        status = getattr(error, "status_code", None)
        said = trim(redact(str(error)).removeprefix("litellm.").split("\nTraceback")[0], 400)
        who = f"{self.section} ({self.config.name})"
        if status in (401, 403) or (self._key is None and "api_key" in said.lower()):
            source = self.config.api_key_env or f"{self.section}.api_key_env"
            return InputError(f"{who} refused the key. Check {source}. It said: {said}")
        if status == 404:
            return InputError(f"{who} was not found. Check its name and base_url. It said: {said}")
        if status in (400, 413, 422) and not _ACCOUNT.search(said):
            return Rejected(said, status)
        # A call is free only if it is known never to have reached the model.
        kinds = {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}
        turned_away = kinds & {"ConnectError", "ConnectTimeout", "HTTPStatusError"}
        billed = status == 504 or not (turned_away or status in (400, 402, 429))
        kind = RateLimited if status in (429, 529) else Unavailable
        return kind(f"{who} is unavailable: {said}", billed, _retry_after(error))


def _causes(error: BaseException) -> Iterator[BaseException]:
    cause: BaseException | None = error
    for _ in range(20):  # litellm re-raises errors in circles
        if cause is not None:
            yield cause
            cause = cause.__cause__ or cause.__context__


def _retry_after(error: Exception) -> float:
    value = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after", "0")
    try:
        is_seconds = value.replace(".", "", 1).isdigit()
        return (
            float(value) if is_seconds else parsedate_to_datetime(value).timestamp() - time.time()
        )
    except ValueError:
        return 0
