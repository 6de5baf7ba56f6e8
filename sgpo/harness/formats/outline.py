"""A source file in outline: the little that finding prompts needs to know of any language."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sgpo.config.harness import DialectName


@dataclass(frozen=True, eq=False)
class Literal:
    """A string literal. Its text holds any embedded expressions as they are written."""

    node: Any  # the parser's
    text: str
    expressions: frozenset[str]


@dataclass(frozen=True)
class Expression:
    """What a piece of code may build a text from."""

    literal: Literal | None  # the first: were it the longest, an edit could change which is meant
    variables: list[str]  # and functions that it calls
    dialect: DialectName | None  # in which it fills that text in, as `.format()` does
    items: list["Expression"]  # if it is a list
    code: Callable[[], str]  # without the values that are filled in


class Scope(NamedTuple):
    """What surrounds a piece of code."""

    function: str = ""  # dotted, if they nest
    owner: tuple[str, ...] = ()  # the classes, functions, variables and keys that hold it
    callees: tuple[str, ...] = ()  # of the calls that it is an argument to


class Binding(NamedTuple):
    """A name that is given a value: a variable, a key in one, or a function that returns it."""

    name: str
    value: Expression
    scope: Scope


class Site(NamedTuple):
    """A call, a dictionary or a pair: where a text may be handed to a framework."""

    callee: str  # dotted; empty unless it is a call
    arguments: list[Expression]
    fields: dict[str, Expression]
    variable: str  # that it is assigned to, if any
    scope: Scope


class Definition(NamedTuple):
    """A function or a class."""

    name: str
    docstring: Literal | None
    decorators: list[str]
    returns: list[Binding]


@dataclass
class Outline:
    """All of a file's bindings, sites and definitions, in order."""

    variables: list[Binding] = field(default_factory=list)
    entries: list[Binding] = field(default_factory=list)  # of dictionaries, and `with ... as`
    sites: list[Site] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    filled: list[tuple[Expression, Scope]] = field(default_factory=list)  # as templates
