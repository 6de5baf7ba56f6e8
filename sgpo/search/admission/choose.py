"""The admission rule for each value of `search.admission`."""

from sgpo.search.admission import Admission
from sgpo.search.admission.full import FullAdmission
from sgpo.search.admission.race import RaceAdmission

ADMISSIONS: dict[str, type[Admission]] = {"race": RaceAdmission, "full": FullAdmission}
