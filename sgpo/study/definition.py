"""Reads a study's file, which gives each condition as overrides of sgpo.toml."""

import os
import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, StrictInt, model_validator

from sgpo.config.section import Section, Text
from sgpo.config.toml import merged, read_toml
from sgpo.config.validation import validated
from sgpo.errors import InputError

Overrides = dict[str, Any]
BUILT_IN = {file.stem: file for file in Path(str(files("sgpo.study"))).glob("built_in/*.toml")}
# The others would make scores, or shares of the budget, mean something else in each condition.
MAY_DIFFER = ("search", "checks", "proposer", "models", "harness")


class PhaseDefinition(Section):
    """A stretch of rounds on one family of tasks."""

    family: Text | Annotated[StrictInt, Field(ge=1)]  # a name, or a rank by size
    rounds: NonNegativeInt | None = None


class Definition(Section):
    """A study's file. `docs/studies.md` describes each key."""

    name: Text
    question: str = ""
    seeds: Annotated[int, Field(ge=2, le=1_000)] = 5
    parallel: Annotated[int, Field(ge=1, le=64)] = 4
    equal_tokens: PositiveInt | None = None
    metrics: dict[Text, Literal["higher", "lower"]] = {}  # the scorer's, and which way is better
    phases: list[PhaseDefinition] = []
    both_ways: bool = False
    conditions: dict[str, Overrides]
    # These apply to every condition. The budget is that of the whole study.
    search: Overrides = {}
    checks: Overrides = {}
    proposer: Overrides = {}
    models: Overrides = {}
    harness: Overrides = {}
    scorer: Overrides = {}
    release: Overrides = {}
    budget: Overrides = {}
    sandbox: Overrides = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.conditions) < 2:
            raise ValueError("A study compares two conditions or more. Add [conditions.NAME]")
        for name, overrides in self.conditions.items():
            if not re.fullmatch(r"(?!_)\w[\w.+ -]{0,39}", name):
                raise ValueError(f"Name the condition {name!r} in up to 40 letters, digits and -")
            if fixed := overrides.keys() - {*MAY_DIFFER}:
                raise ValueError(
                    f"conditions.{name}.{min(fixed)} cannot differ between conditions. "
                    f"A condition may set keys of {', '.join(MAY_DIFFER)}, as in search.archive"
                )
        if self.both_ways and len(self.phases) < 2:
            raise ValueError("both_ways reverses the phases. Add two [[phases]], or take it out")
        if self.equal_tokens and len(self.phases) > 1:
            raise ValueError("equal_tokens compares scores on one set of tasks. Keep one phase")
        return self

    def overrides(self, condition: str) -> Overrides:
        """Return a condition's overrides, on top of those that all conditions share."""
        sections = {*MAY_DIFFER, "scorer", "release", "budget", "sandbox"}
        shared = {name: keys for name, keys in self.model_dump(include=sections).items() if keys}
        return merged(shared, self.conditions[condition])


def load_definition(
    name_or_file: str,
    only: str | None = None,
    seeds: int | None = None,
    rounds: int | None = None,
    tokens: int | None = None,
) -> Definition:
    """Read a study's definition, and apply the command line's flags to it.

    Args:
        name_or_file: A built-in study, or the path of a TOML file.
        only: The conditions to keep, separated by commas.
        seeds: Replaces `seeds`.
        rounds: Replaces the rounds of every phase.
        tokens: Replaces the whole study's `budget.tokens`.

    Raises:
        InputError: The file is missing or wrong, or `only` names an unknown condition.
    """
    file = BUILT_IN.get(name_or_file, Path(name_or_file))
    if not os.path.isfile(file):
        raise InputError(
            f"{name_or_file!r} is no file, and no built-in study. "
            f"Name a TOML file, or one of: {', '.join(sorted(BUILT_IN))}."
        )
    settings = read_toml(file)
    if (base := settings.pop("based_on", None)) is not None:
        if str(base) not in BUILT_IN:
            raise InputError(f"{file.name}: based_on must be one of {', '.join(sorted(BUILT_IN))}.")
        settings = merged(read_toml(BUILT_IN[base]), settings)
    flags = {"seeds": seeds} | ({"budget": {"tokens": tokens}} if tokens else {})
    definition = validated(Definition, merged({"name": file.stem} | settings, flags), file.name)
    if only is not None:
        definition = definition.model_copy(update={"conditions": _pick(definition, only)})
    return definition if rounds is None else _with_rounds(definition, rounds)


def _pick(definition: Definition, only: str) -> dict[str, Overrides]:
    wanted, known = {name.strip() for name in only.split(",")} - {""}, definition.conditions
    if len(wanted) < 2 or wanted - known.keys():
        unknown = [f"There is no condition {name!r}. " for name in sorted(wanted - known.keys())]
        raise InputError(f"{''.join(unknown)}--only takes two or more of: {','.join(known)}.")
    return {name: overrides for name, overrides in known.items() if name in wanted}


def _with_rounds(definition: Definition, rounds: int) -> Definition:
    """Return the definition with these rounds. A condition that sets its own keeps them."""
    phases = [phase.model_copy(update={"rounds": None}) for phase in definition.phases]
    search = definition.search | {"rounds": rounds}
    return definition.model_copy(update={"phases": phases, "search": search})
