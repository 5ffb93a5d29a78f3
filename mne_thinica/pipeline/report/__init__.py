"""The report of one cleaning, and the methods paragraph of one or many."""

from .methods import describe_methods, fit_facts
from .page import variance_removed, write_report

__all__ = ["describe_methods", "fit_facts", "variance_removed", "write_report"]
