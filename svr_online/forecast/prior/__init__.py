"""The prior: a small network that has learned from simulated houses what greenhouses do."""
