"""Whole jobs: a recording, its report, a study."""
