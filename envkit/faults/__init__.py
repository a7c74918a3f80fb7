"""One folder for each topic, which holds all that envkit knows of its faults.

In it, faults.toml names and explains them and gives their signatures in a log, checks.py finds them
in the probe's facts, and repair.py mends them. docs/contributing.md shows how to add one.
"""
