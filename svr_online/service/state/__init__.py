"""Persistent state: one SQLite file of samples, snapshots and checkpoints."""
