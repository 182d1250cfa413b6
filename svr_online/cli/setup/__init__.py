"""The steps of `svr-online init`."""
