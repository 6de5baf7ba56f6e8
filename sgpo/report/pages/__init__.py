"""Reports: one HTML file each, with no script, and nothing to fetch."""

from dataclasses import dataclass
from typing import Any

from sgpo.report.tables import Table


@dataclass(frozen=True)
class Page:
    """All that a report shows. `kind` names its template."""

    kind: str
    name: str  # of its file, by default
    simulated: bool
    tables: list[Table]
    values: dict[str, Any]  # for its template
