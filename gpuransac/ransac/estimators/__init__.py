"""Formula models and array models behind one interface."""
