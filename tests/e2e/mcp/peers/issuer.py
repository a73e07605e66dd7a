"""What the SDK's OAuth server remembers. The SDK checks PKCE, redirects and clients. Everyone consents."""

import secrets
import time

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.shared.auth import OAuthClientInformationFull as Client
from mcp.shared.auth import OAuthToken


class Issuer:
    def __init__(self) -> None:
        self.clients: dict[str, Client] = {}
        self.codes: dict[str, AuthorizationCode] = {}
        self.access: dict[str, AccessToken] = {}
        self.refresh: dict[str, RefreshToken] = {}

    def expire(self, for_good: bool) -> str:
        """Gives the access tokens away, as a careless server might."""
        expired, self.access = self.access, {}
        if for_good:
            self.refresh = {}
        return f"Expired: {' '.join(expired)}"

    async def get_client(self, client_id: str) -> Client | None:
        return self.clients.get(client_id)

    async def register_client(self, client: Client) -> None:
        self.clients[client.client_id] = client

    async def authorize(self, client: Client, asked: AuthorizationParams) -> str:
        code, terms = secrets.token_hex(), asked.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(code=code, client_id=client.client_id, expires_at=time.time() + 600, **terms)
        return construct_redirect_uri(str(asked.redirect_uri), code=code, state=asked.state)

    async def load_authorization_code(self, _client: Client, code: str) -> AuthorizationCode | None:
        return self.codes.pop(code, None)

    async def load_refresh_token(self, _client: Client, token: str) -> RefreshToken | None:
        """Each serves once."""
        return self.refresh.pop(token, None)

    async def load_access_token(self, token: str) -> AccessToken | None:
        return self.access.get(token)

    async def exchange_authorization_code(self, _client: Client, code: AuthorizationCode) -> OAuthToken:
        return self.issue(code)

    async def exchange_refresh_token(self, _client: Client, token: RefreshToken, _scopes: list[str]) -> OAuthToken:
        return self.issue(token)

    def issue(self, grant: AuthorizationCode | RefreshToken) -> OAuthToken:
        access, refresh = (f"issued-{secrets.token_hex(12)}" for _ in range(2))
        terms = grant.model_dump(include={"client_id", "scopes", "resource"})
        self.access[access] = AccessToken(token=access, **terms)
        self.refresh[refresh] = RefreshToken(token=refresh, **terms)
        return OAuthToken(access_token=access, refresh_token=refresh)
