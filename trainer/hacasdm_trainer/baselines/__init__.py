"""The learned baselines. Each file holds what makes its method different; the rest is HACASDM's own."""
