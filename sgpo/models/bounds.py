"""The most input tokens that a request can be billed for."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from sgpo.models.calls import Request
from sgpo.models.media import image_tokens, pdf_tokens
from sgpo.models.protocols import Body, objects

TOKENS_FOR_A_MESSAGE = 16
TOKENS_FOR_A_TEMPLATE = 128  # some chat templates add a system prompt of their own
TOKENS_FOR_TOOLS = 700  # and instructions on calling tools, or on the output's schema
TOKENS_FOR_A_BUILT_IN_TOOL = 5_000  # such as `bash_20250124`, which the provider describes itself
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*;base64,")
_PLAIN_DATA = (
    "tools",
    "args",
    "response",
    "metadata",
    "schema",
)  # hold no media, whatever they say
_STORED_INPUT = ("conversation", "prompt", "thread", "cachedContent", "cached_content")
_LINKS = ("image_url", "url", "file_url", "file_id", "file_data", "fileUri", "file_uri")


class Attachment(NamedTuple):
    media_type: str
    encoded: str | None  # in base64; None if it is given by reference


def worst_input_tokens(request: Request, model: str, context_tokens: int) -> int:
    """Return a bound on the request's input tokens.

    Text counts one token for each byte: no tokenizer makes more, before or after normalising.
    Input that is not in sight, such as an uploaded file, counts as the model's whole context.
    """
    body, text = request.body, json.dumps(request.body, ensure_ascii=False)
    tokens = max(
        len(t.encode(errors="replace")) for t in (text, unicodedata.normalize("NFKC", text))
    )
    turns = sum(len(objects(body.get(name))) for name in ("messages", "input", "contents"))
    tokens += TOKENS_FOR_A_TEMPLATE + TOKENS_FOR_A_MESSAGE * turns + _tokens_for_tools(body)

    unseen = any(body.get(name) for name in _STORED_INPUT)
    for reference in _references(body):
        if reference in request.stored:
            tokens += request.stored[reference].tokens
        else:
            unseen = True
    for attachment in _attachments(body):
        own = _tokens_of(attachment, model)
        unseen = unseen or own is None
        tokens += min(own or 0, context_tokens) - len(attachment.encoded or "")
    return max(tokens, context_tokens) if unseen else tokens


def _tokens_for_tools(body: Body) -> int:
    tools = objects(body.get("tools"))
    built_in = sum(tool.get("type") not in (None, "function", "custom") for tool in tools)
    formats = ("response_format", "output_config", "output_format", "text", "functions")
    explained = tools or any(body.get(name) for name in formats)
    return (TOKENS_FOR_TOOLS if explained else 0) + TOKENS_FOR_A_BUILT_IN_TOOL * built_in


def _tokens_of(attachment: Attachment, model: str) -> int | None:
    """Return None where only the model's context bounds it."""
    media_type, encoded = attachment
    if media_type.startswith("image"):
        return image_tokens(model, encoded)
    if encoded and media_type == "application/pdf":
        return pdf_tokens(model, encoded)
    if encoded and media_type.startswith(("text", "audio")):
        return len(encoded)
    return None


def _attachments(body: Body) -> Iterator[Attachment]:
    """Find the media of every protocol."""
    pending = [(body, "")]  # each with what the part around it says that it holds
    while pending:
        holder, around = pending.pop()
        stated = holder.get("media_type") or holder.get("mimeType") or holder.get("mime_type")
        if "image" in str(holder.get("type")):
            stated = stated or "image"
        media_type = str(stated or around)
        if stated and isinstance(holder.get("data"), str):
            yield Attachment(media_type, holder["data"])
        for key, value in holder.items():
            if isinstance(value, str):
                if key in _LINKS and not _is_citation(holder):
                    yield _linked(value, media_type)
            elif key not in _PLAIN_DATA and not (key == "input" and isinstance(value, dict)):
                pending += [(inner, media_type) for inner in objects(value)]


def _linked(link: str, media_type: str) -> Attachment:
    inline = _DATA_URL.match(link)
    return Attachment(inline[1], link[inline.end() :]) if inline else Attachment(media_type, None)


def _references(body: Body) -> list[str]:
    """Return the ids under which a Responses request has the provider read from its own store."""
    ids = [body.get("previous_response_id")]
    for item in objects(body.get("input")):
        by_id = item.get("type") == "reasoning" and not item.get("encrypted_content")
        if by_id or item.get("type") == "item_reference" or item.keys() == {"id"}:
            ids.append(item.get("id"))
    return [str(reference) for reference in ids if reference]


def _is_citation(holder: Body) -> bool:
    return "title" in holder and "url" in holder
