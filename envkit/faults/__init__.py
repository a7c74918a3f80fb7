"""Checks: pure functions from facts to outcomes, one a file."""
