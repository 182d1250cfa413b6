"""Replay of a log through a zone, with the same events as the daemon would have produced."""
