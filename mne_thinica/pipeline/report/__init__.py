"""The report of one cleaning."""

from .page import variance_removed, write_report

__all__ = ["variance_removed", "write_report"]
