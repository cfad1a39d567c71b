from dataclasses import dataclass

from gateway.config import Config


@dataclass
class CurrentConfig:
    """The configuration in force. A reload replaces it whole, so read it anew for each decision."""

    config: Config
