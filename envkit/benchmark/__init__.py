"""Measure a workload in an environment, and compare two measurements of the same workload."""
