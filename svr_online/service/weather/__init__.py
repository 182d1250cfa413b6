"""The weather forecast: polled hourly, independently of the zones, and delivered to them as a plan."""
