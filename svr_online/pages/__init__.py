"""The live page, and the charts and styles that the report shares with it."""
