"""Tells from a server's errors whether it has forgotten us, as after a restart.

The specification says 404, but servers use any status and any words. So an unclear error is put to a test:
the session is gone if `tools/list` fails in the same way, and works after a new handshake.
"""

from mcp_types.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, MISSING_REQUIRED_CLIENT_CAPABILITY

from adapters.protocol.errors import (
    NotRun,
    RequestError,
    RpcError,
    Unauthorized,
    UpstreamError,
    is_busy,
    says_session_is_gone,
)

Error = RequestError

_ABOUT_THE_REQUEST = (METHOD_NOT_FOUND, INVALID_PARAMS, MISSING_REQUIRED_CLIENT_CAPABILITY)


def proves_loss(error: Error) -> bool:
    """Whether a legacy server has turned a request away, and said clearly that the session is the cause."""
    if not isinstance(error, NotRun) or isinstance(error, Unauthorized) or error.refusal is None:
        return False
    is_clear = error.refusal.status == 404 or _names_the_session(error)
    return is_clear and error.refusal.in_session and not is_busy(error)


def suggests_loss(error: Error) -> bool:
    """Whether the error is worth the test."""
    refusal = error.refusal
    if is_busy(error):
        return False
    if _names_the_session(error):
        return True
    if refusal is None:  # a session that has crashed can answer everything with an empty stream
        return isinstance(error, UpstreamError) and error.kind == "bad_answer"
    if refusal.has_challenge or refusal.status == 413:
        return False
    return not (isinstance(error, RpcError) and error.code in _ABOUT_THE_REQUEST)


def are_alike(error: Error, other: Error | None) -> bool:
    return other is not None and _status(error) == _status(other) and suggests_loss(other)


def did_not_run(error: Error, test: Error | None) -> bool:
    """Whether a request was turned away for its lost session. Otherwise it may be what ended the session."""
    if isinstance(error, NotRun):
        return True
    if _names_the_session(error):
        return _names_the_session(test) if test else 400 <= _status(error) < 500
    return 400 <= _status(error) < 500 and test is not None and _words(error) == _words(test)


def _status(error: Error) -> int:
    return error.refusal.status if error.refusal else 0


def _words(error: Error) -> str:
    if isinstance(error, RpcError):
        return error.message
    return error.refusal.reason if error.refusal else ""


def _names_the_session(error: Error) -> bool:
    return says_session_is_gone(_words(error))
