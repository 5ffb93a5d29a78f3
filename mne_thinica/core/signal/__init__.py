"""Filters, events and transforms of time series."""
