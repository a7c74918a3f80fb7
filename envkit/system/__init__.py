"""Files, processes, locks and signals: what envkit needs of the operating system."""
