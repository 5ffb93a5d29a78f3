"""The repair of what no fixed spatial filter removes: faulty channels, and bursts."""

from .running import REPAIRS, check_repair, repair_recording

__all__ = ["REPAIRS", "check_repair", "repair_recording"]
