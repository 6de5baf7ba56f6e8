"""Finding the literals in a source file's outline that may be prompts, each with a stable place."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from sgpo.config.harness import DialectName
from sgpo.harness.formats.frameworks import (
    PROMPT_DECORATOR,
    PROMPT_NAME,
    TOOL,
    Slot,
    is_prose,
    offered_in,
    slots_of,
    text_in,
)
from sgpo.harness.formats.outline import Binding, Expression, Literal, Outline, Scope, Site

MOST_STEPS = 3  # through which a variable is followed
_UNCALLED = r"\w+\b(?!\()"  # a function that is called in a list of tools only makes one
LEAST_USER_WORDS = 6  # a shorter user message only frames the input


@dataclass
class Found:
    """A literal that a pattern can name."""

    name: str
    literal: Literal
    is_passed: bool = False  # as a prompt to a framework, so it is an agent without being named
    describes: bool = False
    is_offered: bool = False  # it describes what this file offers to a model
    is_global: bool = False  # other files can import it
    dialect: DialectName | None = None


class Use(NamedTuple):
    """A use of a text that comes from another file, which the words of its code hint at."""

    words: frozenset[str]
    dialect: DialectName | None
    is_prompt: bool  # and not just any template


class Finder:
    """Reads an outline.

    Attributes:
        found: The literals, by place. A repeated place gets `#2`, `#3` and so on.
        uses: What the file does with texts that it does not hold.
        offered: The names that it offers to a model, as tools or as output types.
    """

    def __init__(self, outline: Outline) -> None:
        self.found: dict[str, Found] = {}
        self.uses: list[Use] = []
        self._by_literal: dict[Literal, Found] = {}
        self._docstrings: set[str] = set()
        self._bindings: dict[str, list[Binding]] = {}
        returns = [value for definition in outline.definitions for value in definition.returns]
        for binding in (*outline.variables, *outline.entries, *returns):
            self._bindings.setdefault(binding.name.rpartition(".")[2], []).append(binding)
        slots = [
            (site, slot) for site in map(self._with_lists, outline.sites) for slot in slots_of(site)
        ]
        # Numbers go by this order, so a new kind of place goes last, and renumbers no stored one.
        self._add_bindings(outline.variables)
        for kind in ("instructions", "system"):
            for site, slot in slots:
                if slot.kind == kind:
                    self._add_slot(site, slot)
        self._add_bindings(outline.entries)
        self._add_definitions(outline)
        for site, slot in slots:
            if slot.kind not in ("instructions", "system"):
                self._add_slot(site, slot)
        for site, slot in slots:
            self._follow_slot(site, slot)
        for value, scope in outline.filled:
            self._note_use(value, scope, None, is_prompt=False)
        offers = ((value, site.scope) for site in outline.sites for value in offered_in(site))
        self.offered = {word for offer in offers for word in self._words(*offer, _UNCALLED)}

    def _with_lists(self, site: Site) -> Site:
        """Return a call with the items of any list that its first argument names."""
        if not site.arguments or "emplate" not in site.callee:
            return site
        first, *rest = site.arguments
        bound = (each for name in first.variables for each in self._bound(name, site.scope))
        items = [*first.items, *(item for each in bound for item in each.value.items)]
        return site._replace(arguments=[replace(first, items=items), *rest])

    def _add(self, place: str, found: Found) -> Found:
        if found.literal not in self._by_literal:
            taken = sum(other.partition("#")[0] == place for other in self.found)
            self.found[f"{place}#{taken + 1}" if taken else place] = found
        return self._by_literal.setdefault(found.literal, found)

    def _add_bindings(self, bindings: list[Binding]) -> None:
        for name, value, scope in bindings:
            if value.literal:
                found = self._add(name, Found(name, value.literal, is_global=not scope.function))
                found.describes = name.rpartition(".")[2] == "description"
                found.is_offered = found.describes and bool(TOOL.search(name))

    def _add_definitions(self, outline: Outline) -> None:
        for name, docstring, decorators, returns in outline.definitions:
            is_passed = any(map(PROMPT_DECORATOR.search, decorators))
            is_tool = any(map(TOOL.search, decorators))
            gives_prompt = is_passed or (returns and PROMPT_NAME.search(name) and not is_tool)
            if docstring and not gives_prompt:
                self._add(name, Found(name, docstring, describes=True, is_offered=is_tool))
                if self.found.get(name) is self._by_literal[docstring]:
                    self._docstrings.add(name)
                continue
            for literal in filter(None, (value.literal for _, value, _ in returns)):
                self._add(
                    name, Found(name, literal, is_passed and is_prose(literal.text), is_global=True)
                )

    def _add_slot(self, site: Site, slot: Slot) -> None:
        """Add a literal that is written into the call itself."""
        literal, owner = slot.value.literal, "".join(site.scope.owner[-1:])
        if not literal or not (slot.kind == "instructions" or _is_worth_editing(slot, literal)):
            return
        name = ""
        if slot.kind == "instructions":
            name = _agent_name(site)
            place = site.variable or name or "instructions"
        elif slot.kind in ("system", "description"):
            place = slot.label or "description"
            if slot.kind == "description" and place in self._docstrings:  # which it overrides
                self._docstrings.remove(place)
                del self.found[place]
        elif site.variable and sum(s.kind != "description" for s in slots_of(site)) == 1:
            place = site.variable
        else:
            place = f"{site.variable or owner}.{slot.label}".removeprefix(".")
        _mark(self._add(place, Found(name, literal)), slot)

    def _follow_slot(self, site: Site, slot: Slot) -> None:
        """Mark the literals that reach a slot through variables, and note their dialect."""
        for literal, _ in self._literals(slot.value, site.scope):
            found = self._by_literal.get(literal)
            if not found or slot.value.literal:
                continue
            if slot.kind == "instructions" and not found.is_passed:
                found.name = _agent_name(site) or found.name
            elif slot.kind == "instructions":  # it is shared, so it is no one agent's
                found.name = ""
            if slot.kind == "instructions" or _is_worth_editing(slot, literal):
                _mark(found, slot)
        self._note_use(slot.value, site.scope, slot.dialect, slot.kind != "description")

    def _note_use(
        self, value: Expression, scope: Scope, dialect: DialectName | None, is_prompt: bool
    ) -> None:
        literals = list(self._literals(value, scope))
        for literal, filled_as in literals:
            if (found := self._by_literal.get(literal)) and found.dialect in (None, "plain"):
                found.dialect = filled_as or dialect or found.dialect
        if dialect not in (None, "plain") and value.literal:  # what is put into it is parsed too
            names = re.findall(r"[\w.]+", " ".join(value.literal.expressions))
            inner = replace(value, literal=None, variables=[*value.variables, *names], dialect=None)
            for literal, _ in self._literals(inner, scope):
                if found := self._by_literal.get(literal):
                    found.dialect = dialect
        if not literals:
            words = frozenset(self._words(value, scope))
            self.uses.append(Use(words, value.dialect or dialect, is_prompt))

    def _literals(
        self, value: Expression, scope: Scope, steps: int = MOST_STEPS
    ) -> Iterator[tuple[Literal, DialectName | None]]:
        """Yield the literals that a value may be, each with the dialect that first fills it in."""
        if value.literal:
            yield value.literal, value.dialect
            return
        for name in value.variables if steps else ():
            for _, bound, its_scope in self._bound(name, scope):
                for literal, dialect in self._literals(bound, its_scope, steps - 1):
                    yield literal, dialect or value.dialect

    def _words(
        self, value: Expression, scope: Scope, pattern: str = r"\w+", steps: int = MOST_STEPS
    ) -> set[str]:
        """Return the words in a value's code, and in that of the variables and functions in it."""
        code = value.code()
        names = set(re.findall(r"\w+", code)) if steps else ()
        bound = (binding for name in names for binding in self._bound(name, scope))
        inner = (self._words(each.value, each.scope, pattern, steps - 1) for each in bound)
        return set(re.findall(pattern, code)).union(*inner)

    def _bound(self, name: str, scope: Scope) -> list[Binding]:
        """Return the bindings that a name stands for: those of the innermost function with any."""
        parts = name.split(".")[::-1]
        visible = [
            binding
            for binding in self._bindings.get(parts[0], ())
            if f"{scope.function}.".startswith(f"{binding.scope.function}.")
            or not binding.scope.function
        ]
        fits = [len(os.path.commonprefix([parts, b.name.split(".")[::-1]])) for b in visible]
        visible = [binding for binding, fit in zip(visible, fits, strict=True) if fit == max(fits)]
        depth = max((len(binding.scope.function) for binding in visible), default=0)
        return [binding for binding in visible if len(binding.scope.function) == depth]


def _agent_name(site: Site) -> str:
    label = site.fields.get("name")
    is_fixed = label and label.literal and not label.literal.expressions
    return (text_in(label) if is_fixed else "") or site.variable


def _is_worth_editing(slot: Slot, literal: Literal) -> bool:
    """Return whether a text is a sentence. A user's message must also be one that is filled in."""
    if slot.kind == "description":
        return bool(literal.text.strip())
    words = re.sub(r"\$?\{.*?\}", "", literal.text)
    if slot.kind == "user":
        return words != literal.text and len(words.split()) >= LEAST_USER_WORDS
    return is_prose(literal.text if slot.kind == "system" else words)


def _mark(found: Found, slot: Slot) -> None:
    if slot.kind == "description":
        found.describes, found.is_offered = True, found.is_offered or slot.offered
    else:
        found.is_passed = True
