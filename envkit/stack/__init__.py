"""The CUDA and GPU tables, and the choice of a stack that fits a recipe and a machine."""
