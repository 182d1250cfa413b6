"""The one fault detector, which decides whether the house and its heater are healthy."""
