"""The typed compiler: plain code that adds or removes an agent's file, and routes it."""

import json

from sgpo.edits.invalid import Invalid
from sgpo.harness.layout import Harness
from sgpo.harness.markdown import parse_document
from sgpo.harness.routing import connect, disconnect
from sgpo.harness.tree import REGULAR, Tree, newline_of, read_text, with_text, without
from sgpo.store.records import Request, Target


def targets_for_proposer(parent: Harness, request: Request) -> list[Target]:
    """The targets that need words. The compiler does the rest."""
    if request.operation not in ("add_agent", "remove_agent"):
        return request.targets
    targets = request.targets[request.operation == "remove_agent" :]
    return [t for t in targets if not (parent.routing and t.path == parent.routing_path)]


def compile_edit(parent: Harness, request: Request, draft: Tree) -> Tree:
    subject = request.targets[0]
    routing = parent.routing and parent.routing_path
    wiring = read_text(parent.tree, routing) if routing else ""
    if request.operation == "add_agent":
        assert request.after
        draft = with_text(draft, subject.path, _agent_file(parent, subject, request.after, draft))
        wiring = wiring and connect(wiring, subject.name, request.after)
    elif request.operation == "remove_agent":
        draft = without(draft, subject.path)
        wiring = wiring and disconnect(wiring, subject.name)
    else:
        return draft
    return with_text(draft, routing, wiring) if routing in request.names and routing else draft


def _agent_file(parent: Harness, new: Target, after: str, draft: Tree) -> str:
    """The proposer's words under front matter of ours, in the style of the agent it follows."""
    if new.path not in draft or draft[new.path].mode != REGULAR:
        raise Invalid("targets", f"no text was written for {new.name}")
    written = parse_document(draft[new.path].data.decode(errors="replace"))
    body = written.body.replace("\r\n", "\n").strip() + "\n"
    neighbour = parent.agents[after]
    head = f"name: {new.name}\n"
    if "description" in neighbour.fields:  # tools that read it refuse an agent without one
        description = written.fields.get("description") or body.partition("\n")[0]
        head += f"description: {json.dumps(str(description), ensure_ascii=False)}\n"
    text = f"---\n{head}---\n{body}" if neighbour.fields else body
    return text.replace("\n", newline_of(read_text(parent.tree, neighbour.path)))
