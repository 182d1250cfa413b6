"""The command line's entry point."""

import os
import signal
import sys
from pathlib import Path

from svr_online.errors import UserError


def main() -> None:
    # The matrices are small: more threads only cost memory and time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        match sys.argv[1:]:
            case ["run", "--config", config_path]:  # Typer would stay in the daemon's memory, 2 MiB of it
                start_daemon(Path(config_path))
            case _:
                from svr_online.cli.application import app

                app()
    except UserError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: there is not enough memory. Use a shorter log, fewer zones or a lower model.budget.")


def start_daemon(config_path: Path) -> None:
    """Run the daemon in this process, until SIGTERM or SIGINT."""
    # Until the service has its handler, SIGHUP would end the process. It stays pending instead.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    from svr_online.service.daemon import open_daemon
    from svr_online.service.memory import return_freed_memory
    from svr_online.service.watchdog import run_watchdog

    return_freed_memory()
    with open_daemon(config_path) as service:
        service.contexts.append(run_watchdog(lambda: not service.scheduler.get_stalled_zones()))
        service.run()


def __getattr__(name: str) -> object:
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from svr_online.cli.application import app

    return app
