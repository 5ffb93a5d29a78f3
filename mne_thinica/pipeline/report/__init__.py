"""The report of one cleaning, and the methods paragraph of one or many."""

from .methods import describe_methods, fit_facts
from .page import add_to_report, variance_removed, write_report

__all__ = ["add_to_report", "describe_methods", "fit_facts", "variance_removed", "write_report"]
