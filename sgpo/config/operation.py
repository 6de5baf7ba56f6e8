"""The `[store]`, `[outages]` and `[nightly]` sections: how sgpo keeps running."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from sgpo.config.section import Section, Text


class StoreConfig(Section):
    """The [store](store.md) that holds every run."""

    url: Text = "sqlite:///.sgpo/sgpo.db"
    """The SQLite or Postgres database. The variable `SGPO_STORE_URL` overrides it."""
    snapshots: Text = ".sgpo/snapshots"
    """The bare git repository of snapshots. The variable `SGPO_STORE_SNAPSHOTS` overrides it."""
    project: Text | None = None
    """The name that tells projects apart in one database. By default it is made of the snapshots'
    id and this file's name, so set it before the first run if you may rename the file, or will use
    [several machines](store.md#several-machines)."""
    keep_days: NonNegativeFloat = 30
    """How many days [`gc`](store.md#gc) keeps rollouts and their traces."""


class OutagesConfig(Section):
    """What sgpo does when a service is away."""

    wait_seconds: NonNegativeFloat = 60
    """How long a run or a study that you start waits for a provider, the store, the disk, Docker,
    Prefect's server or the cluster before it pauses. A night waits for `nightly.hours`."""


class NightlyConfig(Section):
    """What `sgpo serve` does [each night](nightly.md)."""

    cron: Text = "0 2 * * *"
    """When a night starts, as a cron expression."""
    timezone: Text | None = None
    """The time zone of `cron`. By default it is the machine's."""
    hours: Annotated[float, Field(ge=0, le=8_760)] = 8
    """For how long after its start a night [waits out outages](nightly.md#outages) and goes on.
    It never cuts short a run that is at work."""
    promote: bool = False
    """Whether a confirmed result is put on a branch."""
    notify: Text | None = None
    """The Prefect block that is sent the summary, by type and name, such as `slack-webhook/ops`."""
    before_run: Text | None = None
    """A command that runs before each night's run. If it fails, the night fails."""
    after_promote: Text | None = None
    """A command that runs after a result is promoted, with the summary on standard input."""
    timeout_seconds: PositiveFloat = 600
    """The time limit for each of those two commands."""
    gc: bool = True
    """Whether each night ends with [`gc`](store.md#gc), and Prefect's old flow runs are deleted."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.after_promote and not self.promote:
            raise ValueError("after_promote would never run; set promote = true")
        if self.notify and self.notify.count("/") != 1:
            raise ValueError('notify must be a block\'s type and name, as in "slack-webhook/ops"')
        return self
