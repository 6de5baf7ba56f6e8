"""What one job has asked so far: for its trace, and for requests that refer to earlier ones."""

from collections.abc import Iterator
from dataclasses import replace

from sgpo.models.calls import Call, Request, Response
from sgpo.models.failures import Rejected
from sgpo.models.protocols import Body
from sgpo.models.protocols.responses import RESPONSES, Stored, stored_by

_SCHEMA_PLACES = (
    ("response_format", "json_schema", "schema"),
    ("text", "format", "schema"),
    ("output_config", "format", "schema"),
    ("output_format", "schema"),
    ("generationConfig", "responseJsonSchema"),
    ("generationConfig", "responseSchema"),
)


class CallLog:
    """One job's calls, in the order in which it made them."""

    def __init__(self) -> None:
        self._calls: list[Call | None] = []  # None unless it was answered
        self._stored: dict[str, Stored] = {}
        self._responses: dict[str, tuple[int, Request]] = {}  # by id, with the call that made it

    def __len__(self) -> int:
        return len(self._calls)

    def answered(self) -> list[Call]:
        return [call for call in self._calls if call]

    def begin(self, request: Request) -> tuple[int, Request]:
        """Return the request's place in the log, and the request with what it refers to.

        Raises:
            Rejected: It asks for a response that another job made, or nobody did.
        """
        if not request.response_id:
            self._calls.append(None)
            return len(self._calls) - 1, replace(request, stored=self._stored)
        if request.response_id not in self._responses:
            raise Rejected(f"This job has made no response with the id {request.response_id}.", 404)
        place, made = self._responses[request.response_id]
        return place, replace(request, model=made.model)

    def record(self, place: int, request: Request, response: Response) -> None:
        """Note the response. One that is fetched later takes the place of the unfinished one."""
        if request.response_id:
            request = self._responses[request.response_id][1]
        endpoint, body, reply = request.endpoint, request.whole_body, response.body
        if not (endpoint.usage_format and endpoint.is_complete(reply)):
            return
        messages, tools = endpoint.messages(body), endpoint.tools(body)
        answer, descriptions = endpoint.answer(reply), list(_descriptions(body))
        version = str(reply.get("modelVersion") or reply.get("model") or "")
        self._calls[place] = Call(
            request.model, messages, tools, answer, descriptions, _output_schema(body), version
        )
        if endpoint is RESPONSES:
            self._stored.update(stored_by(body, reply))
            self._responses[str(reply.get("id"))] = place, request


def _output_schema(body: Body) -> object:
    """Return the schema that a request holds its reply to, wherever its protocol keeps that."""
    for keys in _SCHEMA_PLACES:
        value: object = body
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if value:
            return value
    return None


def _descriptions(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(description := value.get("description"), str):
            yield description
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        if isinstance(item, (dict, list)):
            yield from _descriptions(item)
