from gateway.infra.web.requests import PageError


class OAuthError(PageError):
    """An error with an RFC 6749 error code."""

    def __init__(self, code: str, text: str, status: int = 400) -> None:
        super().__init__(text, status)
        self.code = code
