"""Stand-ins for identity providers that cannot run in a test: GitHub, and one that misbehaves on demand.

Each signs its one person in without asking. They check the gateway's requests as a real one would.
"""

import base64
import hashlib
import json
import secrets
import time
from urllib.parse import unquote

from aiohttp import BasicAuth, web
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey
from yarl import URL

from tests.support.signin import without_none

CLIENT_ID = "the-gateway"
CLIENT_SECRET = "Hush+0/the:secret-of-the-gateway-at-its-provider"


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def new_key(kid="one"):
    return ECKey.generate_key("P-256", without_none({"kid": kid}))


class StandIn:
    def __init__(self):
        self.secrets = {CLIENT_SECRET}
        """All that passed through here and must not turn up elsewhere."""
        self.callback = {}
        """Changes to the parameters that the browser is sent back with. None leaves one out."""
        self.broken = {}
        """By the end of a path, the (status, JSON) to answer with instead."""
        self.access_token = self._secret()
        self.requests = []
        """The path and query of each request."""
        self._asked, self.port = {}, 0

    async def start(self):
        app = web.Application(middlewares=[self._break])
        app.add_routes(self._routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def stop(self):
        if self._runner.server:
            await self._runner.cleanup()

    @web.middleware
    async def _break(self, request, handler):
        self.requests.append(request.rel_url)
        for end, (status, body) in self.broken.items():
            if request.path.endswith(end):
                return web.json_response(body, status=status)
        return await handler(request)

    def _secret(self):
        self.secrets.add(secret := secrets.token_urlsafe(20))
        return secret

    async def _authorize(self, request):
        asked = self._asked[code := self._secret()] = request.query
        answer = {"code": code, "state": asked["state"], "iss": self.issuer, **self._objection(asked)}
        answer |= self.callback
        raise web.HTTPFound(URL(asked["redirect_uri"]).with_query(without_none(answer)))

    def _objection(self, asked):
        return {}

    def _redeem(self, form):
        """The authorization request behind a code, if the code is unused and the form fits it."""
        asked = self._asked.pop(form["code"], None)
        self.secrets.add(form["code_verifier"])
        challenge = _base64(hashlib.sha256(form["code_verifier"].encode()).digest())
        fits = asked and (asked["code_challenge"], asked["redirect_uri"]) == (challenge, form["redirect_uri"])
        return asked if fits else None

    def _check_bearer(self, request):
        if request.headers.get("authorization") != f"Bearer {self.access_token}":
            raise web.HTTPUnauthorized


class OidcStandIn(StandIn):
    def __init__(self):
        super().__init__()
        # Changes to what it would say. None leaves a field out.
        self.metadata, self.claims, self.userinfo, self.tokens = {}, {}, {}, {}
        self.published_key = self.signing_key = new_key()
        self.algorithm = "ES256"
        self.auth_method = "client_secret_basic"
        self.refresh_tokens = set()
        """Those that are unspent. It issues one for offline_access, and a new one for each that is used."""
        self.refuses_offline = False

    @property
    def issuer(self):
        return self.url

    def entry(self, **more):
        known = {"issuer": self.issuer, "clientId": CLIENT_ID, "clientSecret": CLIENT_SECRET}
        return without_none({**known, "allow": {"domains": ["example.com"]}, **more})

    def _routes(self):
        return [
            web.get("/.well-known/openid-configuration", self._describe),
            web.get("/keys", self._keys),
            web.get("/authorize", self._authorize),
            web.post("/token", self._token),
            web.get("/userinfo", self._userinfo),
        ]

    async def _describe(self, _):
        endpoints = {"authorization": "authorize", "token": "token", "userinfo": "userinfo"}
        metadata = {
            "issuer": self.issuer,
            "jwks_uri": f"{self.url}/keys",
            **{f"{name}_endpoint": f"{self.url}/{path}" for name, path in endpoints.items()},
            # Offering the unsafe ones leaves it to the gateway to refuse them.
            "id_token_signing_alg_values_supported": ["ES256", "HS256", "none"],
            "token_endpoint_auth_methods_supported": [self.auth_method],
            "authorization_response_iss_parameter_supported": True,
        }
        return web.json_response(without_none(metadata | self.metadata))

    def _objection(self, asked):
        is_refused = self.refuses_offline and "offline_access" in asked["scope"]
        return {"code": None, "error": "invalid_scope"} if is_refused else {}

    def _refresh(self, form):
        if form["refresh_token"] not in self.refresh_tokens or "scope" in form:
            return None
        self.refresh_tokens.remove(form["refresh_token"])
        return {"nonce": None, "scope": "offline_access"}

    async def _keys(self, _):
        return web.json_response({"keys": [self.published_key.as_dict(private=False)]})

    def _is_the_gateway(self, request, form):
        if "authorization" in request.headers:
            basic = BasicAuth.decode(request.headers["authorization"])
            given = "client_secret_basic", unquote(basic.login), unquote(basic.password)
        elif "client_secret" in form:
            given = "client_secret_post", form["client_id"], form["client_secret"]
        else:
            return (self.auth_method, form["client_id"]) == ("none", CLIENT_ID)
        return given == (self.auth_method, CLIENT_ID, CLIENT_SECRET)

    async def _token(self, request):
        form = await request.post()
        if not self._is_the_gateway(request, form):
            return web.json_response({"error": "invalid_client"}, status=401)
        if (
            asked := (self._refresh if form["grant_type"] == "refresh_token" else self._redeem)(form)
        ) is None:
            return web.json_response({"error": "invalid_grant"}, status=400)
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 300, "nonce": asked["nonce"]}
        claims |= {"sub": "u1", "email": "ann@example.com", "email_verified": True, "groups": ["staff"]}
        self.secrets.add(id_token := self._signed(without_none(claims | self.claims)))
        tokens = {"access_token": self.access_token, "token_type": "Bearer", "id_token": id_token}
        if "offline_access" in asked["scope"]:
            tokens["refresh_token"] = self._secret()
            self.refresh_tokens.add(tokens["refresh_token"])
        return web.json_response(without_none(tokens | self.tokens))

    def _signed(self, claims):
        header = without_none({"alg": self.algorithm, "kid": self.signing_key.kid})
        if self.algorithm == "none":
            return "".join(_base64(json.dumps(part).encode()) + "." for part in (header, claims))
        if self.algorithm == "HS256":
            public_part = json.dumps(self.published_key.as_dict(private=False))
            return jwt.encode(header, claims, OctKey.import_key(public_part))
        return jwt.encode(header, claims, self.signing_key)

    async def _userinfo(self, request):
        self._check_bearer(request)
        return web.json_response(without_none({"sub": "u1", **self.userinfo}))


class GitHubStandIn(StandIn):
    """As GitHub documents an Enterprise Server, whose API is under /api/v3."""

    def __init__(self):
        super().__init__()
        self.user = {"id": 583231, "login": "Octo-Ann"}
        self.memberships = {"Acme": "active"}
        self.teams = ["Acme/backend"]
        self.parents = {}
        """The slug of a team's parent, by the team's own."""
        self.headers = {}
        """Further headers of its lists."""
        self.has_expiring_tokens, self.refresh_token = False, None
        self.scope = None
        """The one that the gateway asked for."""

    @property
    def issuer(self):
        return f"{self.url}/login/oauth"

    def entry(self, **more):
        known = {"url": self.url, "clientId": CLIENT_ID, "clientSecret": CLIENT_SECRET}
        return {**known, "allow": {"organizations": ["acme"]}, **more}

    def _routes(self):
        return [
            web.get("/login/oauth/authorize", self._authorize),
            web.post("/login/oauth/access_token", self._token),
            web.get("/api/v3/user", self._user),
            web.get("/api/v3/user/memberships/orgs", self._memberships),
            web.get("/api/v3/user/teams", self._teams),
            web.get("/api/v3/orgs/{org}/teams/{slug}", self._team),
        ]

    async def _token(self, request):
        """Always 200, and a form unless JSON was asked for."""
        form = await request.post()
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            answer = {"error": "incorrect_client_credentials"}
        elif form["grant_type"] == "refresh_token":
            is_current = form["refresh_token"] == self.refresh_token
            answer = self._expiring_tokens() if is_current else {"error": "bad_refresh_token"}
        elif (asked := self._redeem(form)) is None:
            answer = {"error": "bad_verification_code"}
        else:
            self.scope = asked["scope"]
            answer = {"access_token": self.access_token, "scope": self.scope, "token_type": "bearer"}
            answer |= self._expiring_tokens() if self.has_expiring_tokens else {}
        if request.headers.get("accept") == "application/json":
            return web.json_response(answer)
        return web.Response(
            text=URL.build(query=answer).query_string, content_type="application/x-www-form-urlencoded"
        )

    def _expiring_tokens(self):
        self.access_token, self.refresh_token = self._secret(), self._secret()
        return {
            "access_token": self.access_token,
            "refresh_token": self.refresh_token,
            "token_type": "bearer",
        }

    async def _user(self, request):
        self._check_bearer(request)
        return web.json_response(self.user)

    async def _memberships(self, request):
        listed = [{"state": state, "organization": {"login": org}} for org, state in self.memberships.items()]
        return self._page(request, listed)

    async def _teams(self, request):
        return self._page(request, [self._described(*team.split("/")) for team in self.teams])

    async def _team(self, request):
        self._check_bearer(request)
        return web.json_response(self._described(**request.match_info))

    def _described(self, org, slug):
        parent = {"slug": self.parents[slug]} if slug in self.parents else None
        return {"slug": slug, "name": "Not the slug", "organization": {"login": org}, "parent": parent}

    def _page(self, request, entries):
        self._check_bearer(request)
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
        links = {"prev": page - 1} if page > 1 else {}
        links |= {"next": page + 1} if page * size < len(entries) else {}
        link = ", ".join(f'<{request.url.update_query(page=n)}>; rel="{rel}"' for rel, n in links.items())
        headers = self.headers | ({"link": link} if link else {})
        return web.json_response(entries[(page - 1) * size :][:size], headers=headers)
