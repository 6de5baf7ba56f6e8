"""Tasks as YAML."""

import json
import re
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import ConstructorError

from sgpo.common.text import as_text
from sgpo.errors import InputError
from sgpo.tasks.documents import Documents, Lines, within_limits
from sgpo.tasks.limits import check_rows, nesting_error

_JSON_SCALAR = re.compile(r"(|~|true|false|null|-?(0|[1-9]\d{0,14})(\.\d{0,9}[1-9]|\.0)?)\Z", re.A)


def from_yaml(text: str, name: str) -> Documents:
    """Parse one YAML document or many.

    Raises:
        InputError: The text is not valid YAML, or is beyond a limit. The message gives the line.
    """
    check_rows(text.count("\n- "), name)
    loader, documents = _TextLoader(text), []
    try:
        while loader.check_node():
            documents.append(loader.get_data())
    except RecursionError:
        raise nesting_error(f"{name}, line {loader.line}") from None
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f"{name}, line {mark.line + 1}" if mark else name
        if "nesting depth" in str(problem):  # libyaml's own, higher limit
            raise nesting_error(where) from None
        raise InputError(
            f"{where}: this is not valid YAML "
            f"({problem or 'a character that it forbids'}). Correct it there."
        ) from None
    return within_limits([value for value in documents if value is not None], loader.lines, name)


class _TextLoader(Composer, yaml.CBaseLoader):
    """Types only the values that JSON spells the same way, so `007`, `no` and `1.10` stay text.

    The parser is the fast one in C. The composer is not, since deep nesting would crash that one.
    """

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text.encode(errors="replace"))
        Composer.__init__(self)
        self.lines, self.line = Lines(), 1

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        self.line = event.start_mark.line + 1
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)  # YAML lets an anchor be set again
        node: Any = super().compose_node(parent, index)
        node.end_mark = None  # a quarter of a large file's memory
        return node

    def construct_json_scalar(self, node: yaml.ScalarNode) -> Any:
        value = json.loads(node.value.strip("~") or "null")
        return value if value is None or json.dumps(value) == node.value else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            problem = "text that starts with { or [ needs quotes"
            raise ConstructorError(None, None, problem, node.start_mark)
        mapping = {as_text(key): value for key, value in self.construct_pairs(node)}
        if len(mapping) < len(node.value):
            problem = "a key repeats; does a task lack its leading dash?"
            raise ConstructorError(None, None, problem, node.start_mark)
        merged: Any = mapping.get("<<")
        bases = merged if isinstance(merged, list) else [merged]
        if all(isinstance(base, dict) for base in bases):
            del mapping["<<"]
            for base in bases:
                mapping = base | mapping
        self.lines[id(mapping)] = node.start_mark.line + 1
        return mapping


_TextLoader.add_implicit_resolver("tag:sgpo:json", _JSON_SCALAR, None)
_TextLoader.add_constructor("tag:sgpo:json", _TextLoader.construct_json_scalar)
