"""The typed compiler: plain code that adds or removes an agent's file, and routes it."""

import json

from sgpo.edits.invalid import Invalid
from sgpo.harness.layout import Harness
from sgpo.harness.markdown import parse_document
from sgpo.harness.routing import connect, disconnect
from sgpo.harness.tree import REGULAR, Tree, newline_of, read_text, with_text, without
from sgpo.store.records import Request, Target


def targets_for_proposer(parent: Harness, request: Request) -> list[Target]:
    """Return the targets whose text a proposer must write. `compile_edit` does the rest."""
    if request.operation not in ("add_agent", "remove_agent"):
        return request.targets
    targets = request.targets[1:] if request.operation == "remove_agent" else request.targets
    return [t for t in targets if not (parent.routing and t.path == parent.routing_path)]


def compile_edit(parent: Harness, request: Request, draft: Tree) -> Tree:
    """Return the proposer's draft with an agent's file added or removed, and routed.

    The draft of any other operation is returned as it is.

    Raises:
        Invalid: The request adds an agent, and the draft has no text for it.
    """
    agent = request.targets[0]
    routing_path = parent.routing and parent.routing_path
    routing = read_text(parent.tree, routing_path) if routing_path else ""
    if request.operation == "add_agent":
        assert request.after
        draft = with_text(draft, agent.path, _agent_file(parent, agent, request.after, draft))
        routing = routing and connect(routing, agent.name, request.after)
    elif request.operation == "remove_agent":
        draft = without(draft, agent.path)
        routing = routing and disconnect(routing, agent.name)
    else:
        return draft
    if routing_path and routing_path in request.names:
        return with_text(draft, routing_path, routing)
    return draft


def _agent_file(parent: Harness, new: Target, after: str, draft: Tree) -> str:
    """Return the proposer's text under front matter of ours, styled like the agent it follows."""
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
