"""A small physical model of the house, for what-if questions and for the heater's health."""
