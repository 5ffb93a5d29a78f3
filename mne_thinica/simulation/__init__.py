"""Seeded EEG and MEG recordings with their truth, and artifacts to plant in real ones."""

from .recordings import ARTIFACTS, FAULTS, Simulation, plant_artifacts, simulate_raw

__all__ = ["ARTIFACTS", "FAULTS", "Simulation", "plant_artifacts", "simulate_raw"]
