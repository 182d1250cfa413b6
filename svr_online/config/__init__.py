"""The schema and the loader of the configuration file."""

from svr_online.config.loader import load_config
from svr_online.config.site import Config
from svr_online.config.zone_settings import ZoneSettings

__all__ = ["Config", "ZoneSettings", "load_config"]
