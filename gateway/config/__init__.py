"""The configuration: its models, and how a file becomes them."""

from gateway.config.loading import config_path, load_config
from gateway.config.resolved import Caller, Config, Launch

__all__ = ["Caller", "Config", "Launch", "config_path", "load_config"]
