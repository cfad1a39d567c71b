"""What "the system" is: the paths that every sandboxed server may use."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from adapters.transports.http_base import CA_VARS

DEVICES = tuple(Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom"))

_FOLDERS = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/nix/store", "/proc", "/sys"),
    *("/var/cache/fontconfig", "/var/lib/ca-certificates", "/run/systemd/resolve"),
)
# Not all of /etc, where other services keep their passwords and keys.
_IN_ETC = (
    *("ld.so.*", "ld-musl-*", "alternatives", "*-release", "debian_version", "passwd", "group"),
    *("localtime", "timezone", "locale.alias", "mime.types", "magic", "fonts", "terminfo"),
    *("hosts", "hostname", "host.conf", "resolv.conf", "nsswitch.conf", "gai.conf", "services", "protocols"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/ca-trust", "pki/tls/certs", "pki/tls/openssl.cnf"),
    *("gitconfig", "python3*", "java*", "perl", "php", "chromium*", "opt/chrome"),
)


def readable(env: Mapping[str, str]) -> Iterator[Path]:
    yield from map(Path, _FOLDERS)
    for pattern in _IN_ETC:
        yield from Path("/etc").glob(pattern) if "*" in pattern else [Path("/etc", pattern)]
    yield from (Path(env[name]) for name in CA_VARS if env.get(name, "").startswith("/"))
