"""The checks that a recipe brings for its own application."""
