"""One folder for each framework: its record, its releases, and the scripts that probe it.

The scripts run in the probed environment, on Python 3.7 or newer. docs/contributing.md lists them.
"""
