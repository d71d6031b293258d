"""One view to a fix; a belief over time; confidence."""

from panoloc.localization.fix import MIN_CONFIDENCE, Candidate, Fix, Reason
from panoloc.localization.locator import Locator
from panoloc.localization.tracker import Tracker

__all__ = ["MIN_CONFIDENCE", "Candidate", "Fix", "Locator", "Reason", "Tracker"]
