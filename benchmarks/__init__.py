"""Our time, memory and quality beside the peers'; run with ``python -m benchmarks``."""
