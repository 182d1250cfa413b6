"""Process CPU time of a function call."""

import time
from collections.abc import Callable


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start
