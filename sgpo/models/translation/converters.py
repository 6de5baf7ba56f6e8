"""Each protocol's request as a chat request, and the chat reply in that protocol."""

import base64
import json
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from pydantic.alias_generators import to_camel

from sgpo.models.calls import EVENT_STREAM, Request, Response
from sgpo.models.failures import Rejected
from sgpo.models.protocols import Body, Endpoint, objects
from sgpo.models.protocols.chat import CHAT, EMBEDDINGS
from sgpo.models.protocols.gemini import GENERATION, STREAMED_GENERATION, field, settings_of
from sgpo.models.protocols.messages import MESSAGES
from sgpo.models.protocols.responses import RESPONSES
from sgpo.models.provider import Provider
from sgpo.models.translation.library import load_litellm

EVENT_CHARACTERS = 4_096
_USAGE_DETAILS = {  # which OpenAI's types require, and litellm leaves out if they are zero
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}


@dataclass(frozen=True)
class Translation:
    """A request in chat form, with the way back for its reply."""

    original: Request
    request: Request
    to_reply: Callable[[Body], Body]
    to_events: Callable[[Body], Iterable[str]]

    def translate_back(self, response: Response) -> Response:
        """Return what the sender expects. A stream arrives all at once.

        Raises:
            Rejected: The sender's protocol cannot hold it, as with a malformed tool call.
        """
        try:
            reply = self.to_reply(response.body)
            if not self.original.streams:
                return Response.of_json(reply)
            content = "".join(self.to_events(reply)).encode()
        except Exception as error:  # the converters check little, and fail in any way
            raise Rejected(f"The model's reply cannot be translated: {error}") from None
        return Response(200, {"content-type": EVENT_STREAM}, content, reply)


_Converted = tuple[Body, Callable[[Body], Body], Callable[[Body], Iterable[str]]]


def translate(request: Request, provider: Provider) -> Translation:
    """Convert a request for a provider that does not speak its protocol.

    Raises:
        Rejected: There is no converter for it, or the converter cannot read it.
    """
    if not (convert := _CONVERTERS.get(request.endpoint)):
        raise Rejected(f"{provider} has nothing that {request.endpoint.path} can be sent to.", 404)
    try:
        body, to_reply, to_events = convert(request, provider)
    except Rejected:
        raise
    except Exception as error:  # the converters check little, and fail in any way
        raise Rejected(f"The request cannot be translated for {provider}: {error}") from None
    body = {key: value for key, value in body.items() if key not in ("stream", "stream_options")}
    endpoint = EMBEDDINGS if request.endpoint is EMBEDDINGS else CHAT
    chat = Request(endpoint, request.model, json.loads(json.dumps(body, default=_plain)))
    return Translation(request, replace(chat, translated=True), to_reply, to_events)


def _chat(request: Request, provider: Provider) -> _Converted:
    def to_reply(reply: Body) -> Body:
        choices = [c | {"message": {"content": None, **c["message"]}} for c in reply["choices"]]
        return reply | {"choices": choices}

    def to_events(reply: Body) -> Iterable[str]:
        streaming = _module("llms.base_llm.base_model_iterator")
        chunk = _plain(streaming.convert_model_response_to_streaming(_model_response(reply)))
        chunk.pop("usage", None)
        yield _event(chunk)
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield _event(chunk | {"choices": [], "usage": reply.get("usage")})
        yield "data: [DONE]\n\n"

    return request.body, to_reply, to_events


def _embeddings(request: Request, provider: Provider) -> _Converted:
    def to_reply(reply: Body) -> Body:
        if request.body.get("encoding_format") != "base64":
            return reply
        return reply | {"data": [d | {"embedding": _packed(d["embedding"])} for d in reply["data"]]}

    return request.body, to_reply, lambda _: ()


def _messages(request: Request, provider: Provider) -> _Converted:
    adapters = _module("llms.anthropic.messages.adapters.transformation")
    adapter = adapters.LiteLLMAnthropicMessagesAdapter()
    body, tool_names = adapter.translate_anthropic_to_openai(
        _copy(request.body) | {"model": provider.model}, custom_llm_provider=provider.address.vendor
    )

    def to_reply(reply: Body) -> Body:
        message = adapter.translate_openai_response_to_anthropic(_model_response(reply), tool_names)
        return _copy(message)

    def to_events(reply: Body) -> Iterable[str]:
        streams = _module("llms.anthropic.messages.native.fake_stream_iterator")
        return (event.decode() for event in streams.FakeAnthropicMessagesStreamIterator(reply))

    return body, to_reply, to_events


def _responses(request: Request, provider: Provider) -> _Converted:
    whole = _copy(request.whole_body)
    if whole.get("previous_response_id") or whole.get("conversation"):
        raise Rejected(f"{provider} keeps no responses, and this job has made none with that id.")
    transformation = _module("responses.litellm_completion_transformation.transformation")
    converter = transformation.LiteLLMCompletionResponsesConfig
    given = whole.get("input", "")
    body = converter.transform_responses_api_request_to_chat_completion_request(
        provider.model, given, whole, custom_llm_provider=provider.address.vendor, drop_params=True
    )

    def to_reply(reply: Body) -> Body:
        convert = converter.transform_chat_completion_response_to_responses_api_response
        response = _plain(convert(given, whole, _model_response(reply)))
        return response | {"usage": _USAGE_DETAILS | response.get("usage", {})}

    def to_events(reply: Body) -> Iterable[str]:
        events = _module("responses.streaming_iterator").build_synthetic_response_events(
            transformed=load_litellm().ResponsesAPIResponse(**reply),
            logging_obj=None,
            chunk_size=EVENT_CHARACTERS,
        )
        return (f"event: {event['type']}\n{_event(event)}" for event in map(_plain, events))

    return body, to_reply, to_events


def _gemini(request: Request, provider: Provider) -> _Converted:
    adapter = _module("google_genai.adapters.transformation").GoogleGenAIAdapter()
    whole = _copy(request.body)
    # The adapter reads camel case only, where Google's own client mixes the two spellings.
    functions = [
        {to_camel(key): value for key, value in function.items()}
        for tool in objects(whole.get("tools"))
        for function in objects(field(tool, "functionDeclarations"))
    ]
    body = adapter.translate_generate_content_to_completion(
        provider.name,
        whole["contents"],
        {to_camel(key): value for key, value in settings_of(whole).items()},
        systemInstruction=field(whole, "systemInstruction"),
        tools=[{"functionDeclarations": functions}] if functions else None,
        toolConfig=field(whole, "toolConfig"),
    )

    def to_reply(reply: Body) -> Body:
        return _copy(adapter.translate_completion_to_generate_content(_model_response(reply)))

    return body, to_reply, lambda reply: [_event(reply)]


_CONVERTERS: dict[Endpoint, Callable[[Request, Provider], _Converted]] = {
    CHAT: _chat,
    EMBEDDINGS: _embeddings,
    MESSAGES: _messages,
    RESPONSES: _responses,
    GENERATION: _gemini,
    STREAMED_GENERATION: _gemini,
}


def _module(name: str) -> Any:
    load_litellm()
    return import_module(f"litellm.{name}")


def _model_response(reply: Body) -> Any:
    return load_litellm().ModelResponse(**_copy(reply))


def _plain(model: Any) -> Body:
    return dict(model.model_dump(mode="json", exclude_none=True, warnings=False))


def _copy(value: Any) -> Body:
    return dict(json.loads(json.dumps(value, default=_plain)))


def _event(data: Body) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _packed(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
