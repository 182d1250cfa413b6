"""Clocks that advance a zone's time, and assign timestamps to its readings."""
