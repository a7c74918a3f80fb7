"""Read whatever the user names: one reader for each kind of input."""
