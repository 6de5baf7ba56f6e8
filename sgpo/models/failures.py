"""What a provider's error means. Its status, codes and headers decide, never its wording."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from sgpo.common.text import redact, trim
from sgpo.errors import InputError, Outage, SgpoError
from sgpo.models.calls import Response
from sgpo.models.protocols import Body, objects

_BAD_KEY = {"invalid_api_key", "authentication_error", "API_KEY_INVALID", "API_KEY_EXPIRED"}
_NO_SUCH_MODEL = {"model_not_found", "DeploymentNotFound"}
_SPENT_ACCOUNT = {
    "insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "billing_error",
    "enforced_spend_limit_reached", "contract_spend_limit_reached", "organization_on_hold",
    "budget_exceeded",
}  # fmt: skip
_FILTERED = {
    "content_filter", "content_policy_violation", "moderation_blocked", "invalid_prompt",
    "bio_policy", "misalignment_policy_violation", "image_content_policy_violation",
}  # fmt: skip
_BAD_IMAGE = {
    "invalid_image", "invalid_image_format", "invalid_base64_image", "invalid_image_url",
    "invalid_image_mode", "image_too_large", "image_too_small", "image_parse_error",
    "image_file_too_large", "unsupported_image_media_type", "empty_image_file",
    "failed_to_download_image", "image_file_not_found",
}  # fmt: skip
# An error inside a stream, or inside a 200, has a code in place of a status.
_STATUS_OF_CODE = {
    "overloaded_error": 529,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "invalid_request_error": 400,
    "context_length_exceeded": 400,
} | dict.fromkeys(_FILTERED | _BAD_IMAGE, 400)


class Rejected(SgpoError):
    """This request will never be accepted. Its sender gets the error, and the run goes on."""

    def __init__(
        self,
        message: str,
        status: int = 400,
        response: Response | None = None,
        if_general: SgpoError | None = None,
        filtered: bool = False,
    ) -> None:
        """Make the error.

        Args:
            message: What was wrong.
            status: The HTTP status for the sender.
            response: The provider's own response, if it was the provider that refused.
            if_general: What the error means if every request gets it. Set only where the
                provider reports a fault of the request and one of the account alike.
            filtered: Whether a content filter refused it.
        """
        super().__init__(message)
        self.status, self.response, self.if_general = status, response, if_general
        self.filtered = filtered
        self.billed = response is not None and response.status < 300  # the model had begun


class ModelNotFound(InputError):
    """The provider knows no such model, or no such endpoint."""

    def __init__(self, message: str, response: Response, maybe_endpoint: bool) -> None:
        super().__init__(message)
        self.response, self.maybe_endpoint = response, maybe_endpoint


class Unavailable(Outage):
    """The provider cannot answer now. The call is worth trying again."""

    def __init__(
        self,
        message: str,
        billed: bool,
        retry_after_seconds: float = 0,
        if_isolated: Rejected | None = None,
    ) -> None:
        """Make the error.

        Args:
            message: What happened.
            billed: Whether the call may have reached the model, and so may cost money.
            retry_after_seconds: How long the provider asked to be left alone.
            if_isolated: What the error means if this request alone keeps getting it.
        """
        super().__init__(message)
        self.billed, self.retry_after_seconds = billed, retry_after_seconds
        self.if_isolated = if_isolated


class RateLimited(Unavailable):
    """The provider is crowded: a 429, or Anthropic's 529."""

    crowded = False  # other calls were in flight, so sending fewer at once may cure it


class TransientFailure(Outage):
    """An outage touched the job, so its result means nothing. It is worth running again."""


class Abandoned(SgpoError):
    """A stream went on for so long after its job had ended that it was closed."""


def failure_of(response: Response, who: str, key_source: str) -> SgpoError:
    """Return the error that a failed response stands for.

    Args:
        response: One with a bad status, or with an `error` in its body.
        who: The model, as messages name it.
        key_source: Where its key comes from.
    """
    error = next(iter(objects(response.body.get("error"))), {})
    codes, said = _codes(error), message_of(response)
    status = response.status if response.status >= 300 else _status_in(error, codes)
    bad_key = InputError(f"{who} refused the key. Check {key_source}. It said: {said}")
    not_found = ModelNotFound(
        f"{who} was not found. Check its name and base_url. It said: {said}",
        response,
        maybe_endpoint=not codes & _NO_SUCH_MODEL,
    )
    spent = Outage(f"{who} serves no request of this account. Check its billing. It said: {said}")
    spent.may_pass_soon = False

    if status == 401 or codes & _BAD_KEY:
        return bad_key
    if status == 402 or codes & _SPENT_ACCOUNT:
        return spent
    if status < 400 or codes & _NO_SUCH_MODEL:
        return not_found
    if codes & _FILTERED or _is_moderated(error):
        return Rejected(said, status, response, filtered=True)
    if _exceeds_whole_limit(response):
        return Rejected(said, status, response)
    if status in (408, 409, 429, 498, 499) or (status >= 500 and status != 501):
        wait = _retry_after_seconds(response, error)
        # OpenAI's "request too large" is a 429 like any other, and some requests crash a server.
        doubtful = status in (429, 500) and not wait
        kind = RateLimited if status in (429, 529) else Unavailable
        return kind(
            f"{who} is unavailable: {said}",
            billed=status in (504, 524) or response.status < 300,
            retry_after_seconds=wait,
            if_isolated=Rejected(said, status, response) if doubtful else None,
        )
    general: SgpoError | None
    general = {403: bad_key, 404: not_found, 405: not_found, 501: not_found}.get(status)
    if status == 400 and response.body.get("type") == "error" and not error.get("details"):
        general = spent  # Anthropic reports an empty balance as a bad request, with no code
    if "FAILED_PRECONDITION" in codes:
        general = spent  # Gemini says so of an account without billing, and of a file not ready
    return Rejected(said, status, response, general)


def message_of(response: Response) -> str:
    """Return what a failed response says, without secrets, to be shown and never interpreted."""
    error = response.body.get("error") or response.body
    said = error.get("message") if isinstance(error, dict) else error
    text = str(said or response.content.decode(errors="replace").strip())
    return trim(redact(text), 400) or f"status {response.status}"


def _codes(error: Body) -> set[str]:
    holders = [error, *objects(error.get("details")), *objects(error.get("innererror"))]
    names = ("code", "type", "status", "error_code", "reason")
    return {str(holder[name]) for holder in holders for name in names if holder.get(name)}


def _status_in(error: Body, codes: set[str]) -> int:
    if type(error.get("code")) is int and 400 <= error["code"] < 600:
        return int(error["code"])
    return max((_STATUS_OF_CODE[code] for code in codes & _STATUS_OF_CODE.keys()), default=500)


def _is_moderated(error: Body) -> bool:
    """OpenRouter lists why its moderation flagged the input."""
    return any("reasons" in metadata for metadata in objects(error.get("metadata")))


def _exceeds_whole_limit(response: Response) -> bool:
    """A request that is over the token limit while none of it is used will never fit."""
    headers = response.headers
    limit, left = (headers.get(f"x-ratelimit-{name}-tokens") for name in ("limit", "remaining"))
    on_tokens = any(error.get("type") == "tokens" for error in objects(response.body.get("error")))
    return response.status == 429 and on_tokens and limit is not None and limit == left


def _retry_after_seconds(response: Response, error: Body) -> float:
    """Read `retry-after-ms`, `retry-after` (seconds or a date), or Gemini's `retryDelay`."""
    delays = [str(detail.get("retryDelay", "")) for detail in objects(error.get("details"))]
    after = response.headers.get("retry-after", "")
    hints = [(response.headers.get("retry-after-ms", ""), 0.001), (after, 1.0)]
    for text, unit_seconds in hints + [(delay.removesuffix("s"), 1.0) for delay in delays]:
        if re.fullmatch(r"\d+(\.\d*)?", text):
            return max(float(text) * unit_seconds, 0.001)
    with suppress(ValueError):
        return max(parsedate_to_datetime(after).timestamp() - time.time(), 0.001)
    return 0
