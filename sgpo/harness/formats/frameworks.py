"""Where agent frameworks and providers' SDKs take a prompt, in Python and JavaScript alike."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sgpo.config.harness import DialectName
from sgpo.harness.formats.outline import Expression, Site

PROMPT_NAME = re.compile(r"prompt|instruction|^sys(tem)?(_?(message|msg|template))?$", re.I)
PROMPT_DECORATOR = re.compile(r"(system_prompt|instructions|dynamic_prompt)$")
TOOL = re.compile(r"tool|kernel_function", re.I)
FRAMEWORK_KEYS = ("role", "content", "description", "name", "type")  # no places of their own
_SQL = re.compile(
    r"\s*(select\b.*\bfrom|insert into|update \w+ set|delete from|create table)", re.I
)
# Names are compared in lower case and without underscores, so `systemPrompt` is `system_prompt`.
_SYSTEM_FIELDS = ("system", "systemprompt", "systemmessage", "systeminstruction")
_SYSTEM_ROLES, _USER_ROLES = ("system", "developer"), ("human", "user")
_CREW_FIELDS = {
    "backstory": ("role", "goal", "backstory"),
    "expectedoutput": ("description", "expectedoutput"),
}
_SCHEMA_FIELDS = ("parameters", "inputschema", "schema")
_OFFERING_FIELDS = (
    "tools", "outputtype", "resulttype", "responseformat", "textformat", "argsschema",
    "outputpydantic", "pydanticobject",
)  # fmt: skip
_OFFERING_CALLS = ("bindtools", "withstructuredoutput", "toolnode", "fromfunction", "tool")
_MESSAGE_LISTS = ("frommessages", "chatprompttemplate")
_TEMPLATE_CALL = re.compile(r"(from_?(messages|template)|PromptTemplate)$", re.I)
_TEMPLATE_FORMATS: dict[str, DialectName] = {"jinja2": "jinja", "mustache": "mustache"}


class Slot(NamedTuple):
    """An argument that a model gets to read."""

    label: str
    value: Expression
    kind: str  # instructions, system, prompt, user (a prompt if it is filled in) or description
    dialect: DialectName | None = "plain"  # None if that depends on where it goes next
    offered: bool = True  # a description that is known to reach a model


def is_prose(text: str) -> bool:
    """Return whether a text reads as a sentence: three words or more, and no SQL."""
    return len(text.split()) >= 3 and not _SQL.match(text)


def slots_of(site: Site) -> Iterator[Slot]:
    """Yield the arguments of a call, a dictionary or a pair that are prompts or descriptions."""
    fields = {_plain(key): value for key, value in site.fields.items()}
    yield from _agent_slots(site, fields)
    yield from _message_slots(site, fields)
    yield from _description_slots(site, fields)


def offered_in(site: Site) -> Iterator[Expression]:
    """Yield the arguments that name tools or output types, whose descriptions a model reads."""
    yield from (value for key, value in site.fields.items() if _plain(key) in _OFFERING_FIELDS)
    if _called(site) in _OFFERING_CALLS:
        yield from site.arguments[:1]


def text_in(value: Expression | None) -> str:
    """Return an argument's text if it is a literal, and else an empty string."""
    return value.literal.text if value and value.literal else ""


def _agent_slots(site: Site, fields: dict[str, Expression]) -> Iterator[Slot]:
    if not site.callee:
        return
    if "instructions" in fields:
        yield Slot("instructions", fields["instructions"], "instructions")
    for value in (fields[key] for key in _SYSTEM_FIELDS if key in fields):
        yield from (Slot("system", item, "system") for item in value.items or [value])
    is_agent = "agent" in _called(site)
    for key in ("prompt", "instruction", "statemodifier"):
        if key in fields and (is_agent or "model" in fields):
            yield Slot(key, fields[key], "prompt" if is_agent else "user")
    for keys in (keys for sign, keys in _CREW_FIELDS.items() if sign in fields):
        for key, value in site.fields.items():
            if _plain(key) in keys:
                yield Slot(key, value, "prompt")


def _message_slots(site: Site, fields: dict[str, Expression]) -> Iterator[Slot]:
    called, first = _called(site), next(iter(site.arguments), None)
    template = _TEMPLATE_FORMATS.get(text_in(fields.get("templateformat")), "format")
    in_template = any(map(_TEMPLATE_CALL.search, site.scope.callees[-1:]))
    if called in ("fromtemplate", "prompttemplate") and (value := fields.get("template") or first):
        yield Slot("template", value, "prompt", template)
    elif called in _MESSAGE_LISTS and (listed := fields.get("messages") or first):
        for role, value in filter(None, (_as_message(item.items) for item in listed.items)):
            yield Slot(role, value, "prompt", template)
    elif called in ("systemmessage", "humanmessage") and (value := fields.get("content") or first):
        role = called.removesuffix("message")
        yield Slot(role, value, "prompt" if role == "system" else "user")
    elif called in ("invoke", "ainvoke", "generatecontent") and first:
        yield Slot("prompt", first, "user")
    elif message := _as_message([fields[key] for key in ("role", "content") if key in fields]):
        kind = "user" if message[0] in _USER_ROLES else "system"
        yield Slot(*message, kind, "format" if in_template else "plain")
    elif not (called or in_template) and (message := _as_message(site.arguments)):
        yield Slot(*message, "user" if message[0] in _USER_ROLES else "prompt", None)


def _as_message(pair: list[Expression]) -> tuple[str, Expression] | None:
    """Return the role and the content, if these are the system's or the user's message."""
    is_message = len(pair) == 2 and text_in(pair[0]) in (*_SYSTEM_ROLES, *_USER_ROLES)
    return (text_in(pair[0]), pair[1]) if is_message else None


def _description_slots(site: Site, fields: dict[str, Expression]) -> Iterator[Slot]:
    owner, called = ".".join(site.scope.owner[-2:]), _called(site)
    if called == "describe" and "." in site.callee and len(site.arguments) == 1:  # zod
        yield Slot(owner, site.arguments[0], "description")
    if handoff := fields.get("handoffdescription"):
        yield Slot(f"{''.join(site.scope.owner[-1:])}.handoff", handoff, "description")
    if not (description := fields.get("description") or fields.get("descriptionoverride")):
        return
    if called == "field":
        yield Slot(owner, description, "description", offered=False)
    elif TOOL.search(called) or ("name" in fields and fields.keys() & _SCHEMA_FIELDS):
        name = text_in(fields.get("name")) or "".join(site.scope.owner[-1:])
        yield Slot(name, description, "description")
    elif "type" in fields and "properties" in site.scope.owner:  # in a JSON schema
        yield Slot(f"{site.scope.owner[0]}.{site.scope.owner[-1]}", description, "description")


def _called(site: Site) -> str:
    return _plain(site.callee.rpartition(".")[2])


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
