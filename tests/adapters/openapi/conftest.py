from tests.support.rest import entry, rest  # noqa: F401
