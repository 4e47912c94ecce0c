"""Measuring and comparing models, tuning recipes, and the report."""
