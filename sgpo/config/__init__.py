"""`sgpo.toml`: its keys and their defaults."""

import hashlib
import os
import re
import shlex
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from sgpo.common.seeds import digest
from sgpo.config.validation import validated
from sgpo.errors import InputError

Text = Annotated[str, Field(min_length=1)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]


def default_image() -> str:
    """The variable serves machines that have a mirror, and no way to the public image."""
    return os.environ.get("SGPO_IMAGE") or "python:3.12-slim"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _check_command(kind: str, command: str | None) -> None:
    runs_one = kind in ("command", "tests")
    if runs_one and not command:
        raise ValueError(f'kind = "{kind}" needs a command')
    if command and not runs_one:
        raise ValueError(f'command is unused while kind is "{kind}"; set kind = "command"')


class HarnessConfig(Section):
    path: str = "."
    command: Text | None = None
    agents: list[Text] = []
    routing: Text | None = None
    code: list[Text] = []
    designated: Text | None = None
    memory: Literal["none", "on-demand", "always"] = "none"
    bank: Text | None = None
    steps: PositiveInt = 100  # of one episode in an environment

    @model_validator(mode="after")
    def _something_editable(self) -> Self:
        if not (self.agents or self.code):
            raise ValueError("nothing is editable; name prompts in agents, or source files in code")
        if not (self.agents or self.command):
            raise ValueError("code needs a command that runs it")
        if self.command and self.memory != "none":
            raise ValueError("memory is the built-in runtime's; your command can read bank itself")
        if {"", ".."} & {*(self.bank_path or ".").split("/")}:
            raise ValueError("bank must be a file inside harness.path")
        return self

    @property
    def bank_path(self) -> str | None:
        """None where nothing would read it."""
        unread = not self.command and self.memory == "none"
        return None if unread or not self.bank else self.bank.removeprefix("./")


class TasksConfig(Section):
    path: Text
    input: Text | Annotated[list[Text], Field(min_length=1)] | None = None
    sheet: Text | None = None
    target: Text | None = None
    splits: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (50, 25, 25)
    single: bool = False  # one deterministic problem, with nothing to hold out


class EnvironmentConfig(Section):
    command: Text | None = None


class Milestone(Section):
    name: Text
    after: list[Text] = []
    weight: NonNegativeFloat = 1
    gate: bool = False
    agent: Text | None = None  # who is to blame if it fails
    pattern: re.Pattern[str] | None = None


class ScorerConfig(Section):
    kind: Literal[
        "exact", "contains", "regex", "number", "json", "rubric", "command", "tests", "milestones"
    ] = "exact"
    milestones: list[Milestone] = []
    command: Text | None = None
    range: tuple[float, float] = (0, 1)
    pattern: Text | None = None
    tolerance: NonNegativeFloat = 0
    rubric: Text | None = None
    timeout_seconds: PositiveFloat = 300

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_command(self.kind, self.command)
        if self.milestones and self.kind != "milestones":
            raise ValueError(
                f'milestones is unused while kind is "{self.kind}"; set kind = "milestones"'
            )
        if self.range[0] >= self.range[1]:
            raise ValueError("range must be [lowest, highest]")
        return self

    @property
    def span(self) -> float:
        return self.range[1] - self.range[0]


class ModelConfig(Section):
    name: Text
    base_url: Annotated[str, Field(pattern="^https?://")] | None = None
    api_key_env: Variable | None = None
    max_tokens: PositiveInt = 1024
    context_tokens: PositiveInt = 16_000
    timeout_seconds: PositiveFloat = 120
    retries: NonNegativeInt = 4
    usd_per_million: tuple[NonNegativeFloat, NonNegativeFloat] | None = None  # input, output
    start: Text | None = None
    simulated: bool = False

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if self.start and self.base_url:
            raise ValueError("start and base_url both say where the model is; keep one")
        return self


class ModelsConfig(Section):
    agent: ModelConfig | None = None
    proposer: ModelConfig | None = None
    judge: ModelConfig | None = None
    reviewer: ModelConfig | None = None
    embedding: ModelConfig | None = None
    routes: dict[str, ModelConfig] = {}

    @property
    def simulated(self) -> bool:
        return any(model.simulated for model in self.configured().values())

    def configured(self) -> dict[str, ModelConfig]:
        """Each model that the file sets, under the name of its section."""
        roles = {role: model for role, model in self if role != "routes"}
        routes = {f'routes."{name}"': model for name, model in self.routes.items()}
        return {f"models.{key}": model for key, model in (roles | routes).items() if model}


ProposerKind = Literal["model", "examples", "command", "agent", "tune"]


class ProposerConfig(Section):
    kind: ProposerKind = "model"
    operations: dict[str, ProposerKind] = {}  # those that another kind takes
    command: Text | None = None
    files: list[Text] = []
    # These are for one candidate.
    rollouts: NonNegativeInt = 32
    tasks: PositiveInt = 3  # on which a try, or one setting of the numbers, is scored
    tokens: PositiveInt = 300_000
    timeout_seconds: PositiveFloat = 1_800
    history: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "agent" not in self.kinds or "command" in self.kinds:
            _check_command("command" if "command" in self.kinds else self.kind, self.command)
        return self

    @property
    def kinds(self) -> set[ProposerKind]:
        return {self.kind, *self.operations.values()}

    @property
    def agent_command(self) -> str | None:
        return None if "command" in self.kinds else self.command

    def kind_for(self, operation: str | None) -> ProposerKind:
        return self.operations.get(operation or "", self.kind)


METHODS = ("sgpo", "planned", "constrained", "structured", "robust")
ArchivePolicy = Literal["category", "domain", "random", "islands", "none"]
Credit = Literal["beacon", "gigpo", "admire"]
Levels = Annotated[list[Literal[1, 2, 3]], Field(min_length=1)]


class SearchConfig(Section):
    method: Literal["sgpo", "planned", "constrained", "structured", "robust"] = "robust"
    archive: ArchivePolicy = "category"
    admission: Literal["race", "full"] = "race"
    sampler: Literal["adaptive", "uniform"] = "adaptive"
    targeting: Literal["uniform", "blame"] = "uniform"
    credit: Credit = "beacon"
    reward: Literal["score", "cost-aware"] = "score"
    variety: NonNegativeFloat = 0.5  # that reward's first weight on using memory in several ways
    schedule: Levels | Literal["shuffle"] = [1, 2, 3]
    rounds_per_stage: PositiveInt = 1
    rounds: NonNegativeInt = 30
    proposals: PositiveInt = 3
    replays: PositiveInt = 3
    batch: PositiveInt = 16
    sample: PositiveInt = 6
    islands: Annotated[int, Field(ge=2, le=16)] = 3
    migration: PositiveInt = 3  # each island's rounds between two migrations
    reuse: bool = True
    seed: int = 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.reward != "score" and self.admission == "race":
            raise ValueError(
                'a race pools scores across rounds, and this reward changes; set admission = "full"'
            )
        return self

    @property
    def sample_replays(self) -> int:
        """Two of the rules for credit compare rollouts of one task."""
        return 3 if self.targeting == "blame" and self.credit != "beacon" else 1

    def includes(self, method: str) -> bool:
        """Each method keeps what the ones before it have."""
        return METHODS.index(self.method) >= METHODS.index(method)


class ChecksConfig(Section):
    changed_lines: PositiveInt = 120
    added_characters: PositiveInt = 6_000
    growth_characters: NonNegativeInt | None = None
    code_lines: PositiveInt = 400
    code_characters: PositiveInt = 20_000
    code_growth_characters: NonNegativeInt = 60_000
    cheats: bool = True

    def of_a_patch(self, to_code: bool) -> tuple[int, int]:
        """The lines that it may change, and the characters that it may add."""
        if to_code:
            return self.code_lines, self.code_characters
        return self.changed_lines, self.added_characters


class ReleaseConfig(Section):
    min_gain: NonNegativeFloat = 0
    every: PositiveInt = 7
    replays: PositiveInt = 3


class BudgetConfig(Section):
    tokens: PositiveInt = 20_000_000
    usd: PositiveFloat | None = None
    rollouts: PositiveInt | None = None
    optimisation_rollouts: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    rollout_tokens: PositiveInt | None = None
    rollout_calls: PositiveInt = 200
    monthly_tokens: PositiveInt | None = None
    monthly_usd: PositiveFloat | None = None


class SandboxConfig(Section):
    kind: Literal["auto", "docker", "local"] = "auto"
    image: Text = Field(default_factory=default_image)
    dockerfile: Text | None = None
    requirements: Text | None = None
    env: list[Variable] = []
    mounts: dict[Text, Text] = {}  # where it appears: where it is
    hosts: list[Annotated[str, Field(pattern=r"^[\w.-]+(:\d{1,5})?$")]] = []
    timeout_seconds: PositiveFloat = 300
    concurrency: Annotated[int, Field(ge=1, le=256)] = 8
    memory_megabytes: Annotated[int, Field(ge=64)] = 2048
    processes: Annotated[int, Field(ge=8)] = 256
    output_bytes: PositiveInt = 1_000_000

    @model_validator(mode="after")
    def _one_recipe(self) -> Self:
        if self.dockerfile and self.requirements:
            raise ValueError("dockerfile and requirements both say how to build; keep one")
        return self


class StoreConfig(Section):
    url: Text = "sqlite:///.sgpo/sgpo.db"
    snapshots: Text = ".sgpo/snapshots"
    project: Text | None = None
    keep_days: NonNegativeFloat = 30


class ClusterConfig(Section):
    address: Text | None = None


class OutagesConfig(Section):
    wait_seconds: NonNegativeFloat = 60


class NightlyConfig(Section):
    cron: Text = "0 2 * * *"
    timezone: Text | None = None
    promote: bool = False
    notify: Text | None = None
    before_run: Text | None = None
    after_promote: Text | None = None
    timeout_seconds: PositiveFloat = 600
    gc: bool = True

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.after_promote and not self.promote:
            raise ValueError("after_promote would never run; set promote = true")
        if self.notify and self.notify.count("/") != 1:
            raise ValueError('notify must be a block\'s type and name, as in "slack-webhook/ops"')
        return self


class Config(Section):
    version: Literal[1]
    harness: HarnessConfig
    tasks: TasksConfig
    environment: EnvironmentConfig = EnvironmentConfig()
    scorer: ScorerConfig = ScorerConfig()
    models: ModelsConfig = ModelsConfig()
    proposer: ProposerConfig = ProposerConfig()
    search: SearchConfig = Field(SearchConfig(), validate_default=True)
    checks: ChecksConfig = ChecksConfig()
    release: ReleaseConfig = ReleaseConfig()
    budget: BudgetConfig = BudgetConfig()
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig)
    store: StoreConfig = StoreConfig()
    cluster: ClusterConfig = ClusterConfig()
    outages: OutagesConfig = OutagesConfig()
    nightly: NightlyConfig = NightlyConfig()
    _file: Path = PrivateAttr()

    @field_validator("search")
    @classmethod
    def _measured_once(cls, search: SearchConfig, known: ValidationInfo) -> SearchConfig:
        """A single problem has no luck to race against, or to average out."""
        single = "tasks" in known.data and known.data["tasks"].single
        return search.model_copy(update={"admission": "full", "replays": 1}) if single else search

    @property
    def file(self) -> Path:
        return self._file

    @property
    def folder(self) -> Path:
        return self._file.parent

    @property
    def state_folder(self) -> Path:
        return self.folder / ".sgpo"

    def log_file(self, run: str) -> Path:
        return self.state_folder / "logs" / f"{run}.jsonl"

    def resolve(self, path: str) -> Path:
        return (self.folder / os.path.expanduser(path)).resolve()

    @property
    def mounts(self) -> dict[str, Path]:
        return {
            os.path.normpath(place): self.resolve(path)
            for place, path in self.sandbox.mounts.items()
        }

    def beside_tasks(self, path: str) -> Path:
        return (self.resolve(self.tasks.path).parent / path).resolve()

    def paths_named_in(self, command: str | None) -> list[Path]:
        """The files and folders below this one's that a command mentions: its script, as a rule."""
        try:
            words = shlex.split(command or "")
        except ValueError:
            return []
        paths = (self.resolve(word) for word in words if os.path.exists(self.folder / word))
        return [path for path in paths if self.folder in path.parents and ".venv" not in path.parts]

    def script_digest(self, command: str | None) -> str:
        """Changes when a file that the command mentions does, or Python in a folder it mentions."""
        paths = self.paths_named_in(command)
        files = [f for path in paths for f in (path, *sorted(path.glob("*.py"))) if f.is_file()]
        return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])

    def for_run(
        self, rounds: int | None, tokens: int | None, seed: int | None, archive: str | None = None
    ) -> "Config":
        search = {"rounds": rounds, "seed": seed, "archive": archive}
        return self.overridden(search=search, budget={"tokens": tokens})

    def overridden(self, **sections: dict[str, Any]) -> "Config":
        """A copy with some keys replaced. A value of None leaves its key alone."""
        return _validated(merged(self.model_dump(exclude_unset=True), sections), self._file)


def merged(settings: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, at every depth."""
    result = dict(settings)
    for key, value in overrides.items():
        if isinstance(value, dict):
            result[key] = merged(old if isinstance(old := result.get(key), dict) else {}, value)
        elif value is not None:
            result[key] = value
    return result


def load_config(file: Path) -> Config:
    file = file / "sgpo.toml" if file.is_dir() else file
    if not os.path.lexists(file):
        raise InputError(
            f"{file} does not exist. Name another with -c, or write one with `sgpo init`."
        )
    return _validated(read_toml(file), file.absolute().parent.resolve() / file.name)


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{file} cannot be read as TOML: {error}. Correct it there.") from None


def _validated(settings: dict[str, Any], file: Path) -> Config:
    config = validated(Config, settings, file.name)
    config._file = file
    return config
