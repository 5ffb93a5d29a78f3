"""Recordings whose truth is known, and measures of a result, for the tests and the benchmarks."""
