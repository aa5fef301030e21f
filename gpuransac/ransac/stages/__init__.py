"""The parts of the algorithm, each as formulas and backend operations."""
