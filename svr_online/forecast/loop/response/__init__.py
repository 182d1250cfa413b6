"""The response model: a regression on the lags of the output and the inputs, simulated step by step."""
