"""The alert detectors, and the events, episodes and texts of their alerts."""
