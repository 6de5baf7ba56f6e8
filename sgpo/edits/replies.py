"""A model's reply: telling a usable one from the rest, and applying its blocks."""

import re
from collections.abc import Mapping

from sgpo.common.text import trim
from sgpo.edits.invalid import Invalid
from sgpo.errors import InputError
from sgpo.harness.layout import Harness, load_harness
from sgpo.harness.tree import Tree, newline_of, read_text, with_text, without

_TAGS = "think|thinking|thought|reasoning|analysis|scratchpad|reflection"
_BEGINS = rf"<(?:{_TAGS})>|\[THINK\]|◁think▷|<\|channel\|>analysis|<\|begin_of_thought\|>"
_ENDS = rf"</(?:{_TAGS})>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>|<\|end_of_thought\|>"
_REFUSAL = re.compile(
    r"\s*(?:(?:I(?:['’]m| am) )?(?:so |very )?sorry\b|I apologi[sz]e"
    r"|(?:unfortunately,? |as an AI[^,.]*, )?I(?: can['’]?t| cannot| won['’]t| must decline"
    r"|(?:['’]m| am) (?:unable|not able)))",
    re.I,
)
_OPENING = r"(?<!`)<(append|edit|write|delete)\s+target=[\"']([^\"'\n]+)[\"']\s*"
_BLOCK = re.compile(_OPENING + r"(?:/>|>(.*?)</\1>)", re.S)
# Within a block or a JSON string, such a tag is the edit's own text.
_PARTS = re.compile(
    "|".join([
        _BLOCK.pattern,
        r'"(?:cause|text)": *"(?:[^"\\]|\\.)*"',
        rf"(?<!`)(?:{_BEGINS}).*?(?P<reasoning>{_ENDS}|\Z)",
        rf"(?<!`)(?P<end>{_ENDS})",
    ]),
    re.S | re.I,
)  # fmt: skip
_TITLE = re.compile(r"<title>(.*?)</title>", re.S)
WHOLE_REFUSAL_CHARACTERS = 80
_REPLACEMENT = re.compile(r"<search>(.*?)</search>\s*<replace>(.*?)</replace>", re.S)
_FROM_THE_FORM = ("text to add at the end", "text to put in its place", "the whole new text")


def usable_text(reply: str, finish_reason: str) -> str:
    """Return the reply without its reasoning, or raise `Invalid` if nothing usable is left."""
    text = _without_reasoning(reply).strip()
    has_content = _BLOCK.search(text) or '{"' in "".join(text.split())
    if finish_reason == "content_filter" or (_REFUSAL.match(text) and not has_content):
        raise Invalid("refusal", f"the model declined: {trim(text, 120)!r}")
    if not text and reply.strip():
        raise Invalid("only reasoning", "the model thought, and gave no answer")
    if not text:
        raise Invalid("empty reply", "the model said nothing")
    return text


def title_in(text: str) -> str:
    """Return the title that a reply gives its edit, or "". One inside a block is not it."""
    return "".join(_TITLE.findall(_BLOCK.sub("", text))[-1:])


def _without_reasoning(reply: str) -> str:
    """Drop reasoning in any of its usual marks. Some models' templates write the opening one."""
    kept, position = "", 0
    for part in _PARTS.finditer(reply):
        if part["end"]:
            kept, position = "", part.end()
        elif part["reasoning"] is not None:
            kept, position = kept + reply[position : part.start()], part.end()
    return kept + reply[position:]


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
        # A prompt may begin with an apology, but is never nothing else.
        if _REFUSAL.match(content) and len(content.strip()) <= WHOLE_REFUSAL_CHARACTERS:
            raise Invalid("refusal", f"the model declined: {content.strip()!r}")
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
    if not content.strip() or content.strip() in _FROM_THE_FORM:
        raise Invalid("malformed reply", "a block is empty, or only repeats the form")
    return content.replace("\r\n", "\n").strip("\n")
