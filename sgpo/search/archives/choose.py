"""The archive for each value of `search.archive`."""

from collections.abc import Callable

from sgpo.search.archives import Archive
from sgpo.search.archives.empty import NoArchive
from sgpo.search.archives.islands import IslandArchive
from sgpo.search.archives.slots import CategoryArchive, DomainArchive, RandomArchive
from sgpo.search.spec import SearchSpec

ARCHIVES: dict[str, Callable[[SearchSpec], Archive]] = {
    "category": CategoryArchive,
    "domain": DomainArchive,
    "random": RandomArchive,
    "islands": IslandArchive,
    "none": lambda spec: NoArchive(),
}


def choose_archive(spec: SearchSpec) -> Archive:
    """Return the run's archive. The methods before `robust` have none."""
    settings = spec.config.search
    return ARCHIVES[settings.archive if settings.includes("robust") else "none"](spec)
