"""Offline training of the prior on simulated houses. `python -m training` writes the shipped weights."""
