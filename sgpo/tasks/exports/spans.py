"""OpenTelemetry's spans and log records, from OTLP's JSON, Jaeger's, or the console exporter's."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sgpo.common.text import as_text
from sgpo.tasks.exports import Source, fields_of, object_in, objects_in

_CONTAINERS = (
    "data", "trace", "batches", "spans", "resourceSpans", "scopeSpans", "resourceLogs", "scopeLogs",
    "logRecords", "instrumentationLibrarySpans", "resource_spans", "scope_spans", "resource_logs",
    "scope_logs", "log_records",
)  # fmt: skip


class Span(NamedTuple):
    """A span, or an event or a log record, whose `id` is then that of its span."""

    place: str
    trace: str
    id: str
    parent: str
    name: str
    start: str  # sorts by time
    attributes: dict[str, Any]
    is_event: bool


def holds_spans(source: Source) -> bool:
    """Return whether a file starts with a span or a log record."""
    fields = fields_of(next(source.records(*_CONTAINERS), None))
    has_id = "spanid" in fields or "spanid" in fields_of(fields.get("context"))
    return (has_id or "timeunixnano" in fields) and bool({"attributes", "tags", "body"} & {*fields})


def spans_in(source: Source) -> Iterator[Span]:
    """Yield a file's spans, each followed by its events, and its log records."""
    for record in source.records(*_CONTAINERS):
        fields = fields_of(record)
        fields |= fields_of(object_in(fields.get("context")))
        above = [fields_of(one).get("spanid") for one in objects_in(fields.get("references"))]
        trace, attributes = _id(fields.get("traceid")), _attributes(fields)
        start = _first(fields, "starttimeunixnano", "starttime", "timeunixnano", "timestamp")
        span = Span(
            place=source.place(record, trace),
            trace=trace,
            id=_id(fields.get("spanid")),
            parent=_id(_first(fields, "parentspanid", "parentid") or next(iter(above), "")),
            name=_name(fields, attributes),
            start=as_text(start).zfill(32),
            attributes=attributes,
            is_event=not {"name", "operationname"} & fields.keys(),
        )
        yield span
        for event in map(fields_of, objects_in(fields.get("events") or fields.get("logs"))):
            attributes = _attributes(event)
            yield span._replace(name=_name(event, attributes), attributes=attributes, is_event=True)


def _first(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key)), "")


def _id(value: Any) -> str:
    return as_text(value or "").removeprefix("0x")


def _name(fields: dict[str, Any], attributes: dict[str, Any]) -> str:
    own = _first(fields, "name", "operationname", "eventname")
    return as_text(own or _first(attributes, "event.name", "event"))


def _attributes(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a record's attributes, over the fields of its body if it has one."""
    listed = _first(fields, "attributes", "tags", "fields")
    return object_in(_plain(fields.get("body"))) | (object_in(listed) or _pairs(listed))


def _pairs(listed: Any) -> dict[str, Any]:
    return {as_text(pair.get("key")): _plain(pair.get("value")) for pair in objects_in(listed)}


def _plain(value: Any) -> Any:
    """Return one of OTLP's typed values, such as `{"intValue": "7"}`, as a plain one."""
    if not (isinstance(value, dict) and len(value) == 1):
        return value
    ((kind, inner),) = fields_of(value).items()
    if kind == "arrayvalue":
        return [_plain(item) for item in objects_in(object_in(inner).get("values"))]
    if kind == "kvlistvalue":
        return _pairs(object_in(inner).get("values"))
    return inner if kind.endswith("value") else value
