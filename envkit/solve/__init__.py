"""Solve conda and PyPI packages, and keep the answer in a lock."""
