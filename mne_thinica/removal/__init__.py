"""Removing what was found: the filters, their effects, and what is worth its cost."""
