"""Read users' log files into time series."""

from svr_online.logs.log import LeftOut, Log, Series
from svr_online.logs.log_reader import read_log

__all__ = ["LeftOut", "Log", "Series", "read_log"]
