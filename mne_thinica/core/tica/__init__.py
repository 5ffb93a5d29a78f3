"""Thin ICA: the solver, its optimizers and its starts."""
