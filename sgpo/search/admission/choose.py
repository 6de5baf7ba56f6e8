"""The admission rule that the search's settings call for."""

from sgpo.config import SearchConfig
from sgpo.search.admission import Admission
from sgpo.search.admission.cost import CostAdmission
from sgpo.search.admission.full import FullAdmission
from sgpo.search.admission.race import RaceAdmission

ADMISSIONS: dict[str, type[Admission]] = {"race": RaceAdmission, "full": FullAdmission}


def choose_admission(settings: SearchConfig) -> type[Admission]:
    """Return the rule for the goal, and for `search.admission`."""
    return CostAdmission if settings.goal == "cost" else ADMISSIONS[settings.admission]
