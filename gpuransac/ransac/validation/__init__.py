"""Whether a search's best model is real, and whether the rows single it out."""
