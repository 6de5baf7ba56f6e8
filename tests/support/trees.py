"""Harnesses made from a few strings."""

from sgpo.config import HarnessConfig
from sgpo.harness.layout import load_harness
from sgpo.harness.tree import File

TEAM = {
    "agents/lead.md": "---\nname: lead\nmodel: big\n---\nLead the team on {topic}.\n",
    "agents/find.md": "---\nname: find\ntools: [search]\n---\nFind facts.\nCite them.\n",
    "agents/vet.md": "Vet the facts.\n<!-- sgpo:keep -->\nNever lie.\n<!-- sgpo:end -->\nBe kind.\n",
    "routing.yaml": "# who calls whom\nentry: lead\nhandoffs:\n  lead: [find, vet]\n",
    "app.py": "print('hello')\n",
}


def tree_of(files):
    return {
        p: f if isinstance(f, File) else File(f.encode()) for p, f in files.items() if f is not None
    }


def harness_of(files=TEAM, **settings):
    routing = "routing.yaml" if "routing.yaml" in files else None
    settings = {"agents": ["agents/*.md"], "routing": routing, "command": "x", **settings}
    return load_harness(HarnessConfig(**settings), tree_of(files))
