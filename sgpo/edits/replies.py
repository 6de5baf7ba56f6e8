"""A model's reply: telling a usable one from the rest, and applying its blocks."""

import re
from collections.abc import Mapping

from sgpo.common.text import trim
from sgpo.edits.invalid import Invalid
from sgpo.errors import InputError
from sgpo.harness.layout import Harness, load_harness
from sgpo.harness.tree import Tree, newline_of, read_text, with_text, without

_REASONING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.S | re.I)
_REFUSAL = re.compile(
    r"\s*(?:(?:I(?:['’]m| am) )?(?:so |very )?sorry\b|I apologi[sz]e"
    r"|(?:unfortunately,? |as an AI[^,.]*, )?I(?: can['’]?t| cannot| won['’]t| must decline"
    r"|(?:['’]m| am) (?:unable|not able)))",
    re.I,
)
_OPENING = r"<(append|edit|write|delete)\s+target=[\"']([^\"'\n]+)[\"']\s*"
_BLOCK = re.compile(_OPENING + r"(?:/>|>(.*?)</\1>)", re.S)
_REPLACEMENT = re.compile(r"<search>(.*?)</search>\s*<replace>(.*?)</replace>", re.S)
_FROM_THE_FORM = ("text to add at the end", "text to put in its place", "the whole new text")


def usable_text(reply: str, finish_reason: str) -> str:
    """Return the reply without its reasoning, or raise `Invalid` if nothing usable is left."""
    text = _REASONING.sub("", reply).strip()
    if finish_reason == "content_filter" or (_REFUSAL.match(text) and not _BLOCK.search(text)):
        raise Invalid("refusal", f"the model declined: {trim(text, 120)!r}")
    if not text and reply.strip():
        raise Invalid("only reasoning", "the model thought, and gave no answer")
    if not text:
        raise Invalid("empty reply", "the model said nothing")
    return text


def apply_blocks(parent: Harness, text: str, new_paths: Mapping[str, str]) -> Tree:
    """Return the tree with the reply's blocks applied. The checks judge what they may touch."""
    blocks = _BLOCK.findall(text)
    if not blocks or len(blocks) != len(re.findall(_OPENING, text)):
        raise Invalid("malformed reply", "it needs <append>, <edit> or <write> blocks, each closed")
    by_path = {a.path: name for name, a in parent.agents.items() if not a.place}
    tree = parent.tree
    for verb, target, content in blocks:
        name = by_path.get(target, target)
        agent = parent.agents.get(name)
        path = agent.path if agent else new_paths.get(name, name)
        try:
            if verb == "delete":
                tree = without(tree, path)
            elif agent:
                tree = _rewrite_agent(parent, tree, name, verb, content)
            else:
                old = read_text(tree, path) if path in tree else ""
                new = _revised(old.replace("\r\n", "\n"), verb, content, name)
                tree = with_text(tree, path, new.replace("\n", newline_of(old)))
        except InputError as error:
            raise Invalid("malformed reply", str(error)) from None
        except KeyError:
            raise Invalid(
                "malformed reply", f"an earlier block removed or renamed {name}"
            ) from None
    return tree


def _rewrite_agent(parent: Harness, tree: Tree, name: str, verb: str, content: str) -> Tree:
    """Apply one block on top of the earlier ones, ignoring those for other files."""
    path = parent.agents[name].path
    current = load_harness(parent.config, {**parent.tree, path: tree[path]})
    text = _revised(current.agents[name].text, verb, content, name)
    return {**tree, path: current.with_agent_text(name, text)[path]}


def _revised(text: str, verb: str, content: str, name: str) -> str:
    kept = re.sub(r"\n\s*\Z", "", text)  # closing quotes keep their indentation
    ending = text[len(kept) :] if text else "\n"
    if verb == "append":
        before = f"{kept}\n" if text else ""
        return before + _words(content) + ending
    if verb == "write":
        return text[: len(text) - len(text.lstrip("\n"))] + _words(content) + ending
    if not (replacements := _REPLACEMENT.findall(content)):
        raise Invalid("malformed reply", "an <edit> needs a <search> and then a <replace>")
    for search, replacement in replacements:
        old = search.replace("\r\n", "\n").strip("\n")
        if not old or text.count(old) != 1:
            times = f"occurs {text.count(old) if old else 0} times in {name}, and must occur once"
            raise Invalid("malformed reply", f"the search text {trim(old, 80)!r} {times}")
        if replacement.strip():
            text = text.replace(old, _words(replacement))
        else:  # deleting whole lines leaves no gap
            text = text.replace(f"\n{old}\n", "\n").replace(old, "")
    return text


def _words(content: str) -> str:
    if _REFUSAL.match(content):
        raise Invalid("refusal", f"the model declined: {trim(content.strip(), 120)!r}")
    if not content.strip() or content.strip() in _FROM_THE_FORM:
        raise Invalid("malformed reply", "a block is empty, or only repeats the form")
    return content.replace("\r\n", "\n").strip("\n")
