"""Turn a conda environment file into a recipe, with the stack that it asks for."""
