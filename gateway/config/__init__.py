"""The operator's configuration: from files on disk to one frozen value.

A file passes through five steps. `source` decodes its bytes. `jsonc` parses the text into a tree that
records the position of each key and value. `dialects` translates another client's file into our format.
`validation` checks that tree against the models in `schema` and explains what is wrong. `loading` merges the
scopes into a `Config`.

The commands that edit take one server at a time: `entries` validates each separately, `importing` adds
warnings about an imported one, `editing` changes a file's text and `saving` puts it on disk.

A `Config` holds `${VARIABLES}` as they were written. `expand_server` fills them in when a connection is
made, from the environment and the `.env` beside the server's file, so an unset one costs only that server.

Any value may be a secret, so messages name files, lines, keys and variables, and never quote a value.
"""

from gateway.config.errors import ConfigError, ExpansionError, Problem
from gateway.config.expansion import ExpandedServer, expand_server
from gateway.config.limits import Limits
from gateway.config.loading import load_config, watched_files
from gateway.config.oauth import OAuthConfig
from gateway.config.schema import Config, ServerConfig, ToolSearchConfig
from gateway.config.team import AuditConfig, AuthConfig, GitHubConfig, OidcConfig, Rule

__all__ = [
    "AuditConfig",
    "AuthConfig",
    "Config",
    "ConfigError",
    "ExpandedServer",
    "ExpansionError",
    "GitHubConfig",
    "Limits",
    "OAuthConfig",
    "OidcConfig",
    "Problem",
    "Rule",
    "ServerConfig",
    "ToolSearchConfig",
    "expand_server",
    "load_config",
    "watched_files",
]
