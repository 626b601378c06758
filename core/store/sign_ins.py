"""Start, check and end sign-ins to the web console.

A sign-in is a random token that stands for an API key. It has that key's project and role, and
stops working if the key is revoked. It is either a browser's session, or a single-use link (`once`)
that starts one. The parameter `session` is always the database's.
"""

import hmac
import secrets
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from core.errors import UnauthorizedError
from core.store import keys
from core.store.keys import OPERATOR, Caller
from core.store.models import SignIn, now
from core.store.settings import Settings

SESSION_LIFE = timedelta(hours=12)
"""How long a browser stays signed in. It trades convenience against the risk from a stolen
cookie."""
_LINK_LIFE = timedelta(hours=1)
"""How long an unused sign-in link stays valid. Anyone who sees it can use it, so it is short."""


def _seal(settings: Settings, key_id: str, token: str) -> str:
    """Return an HMAC that ties a sign-in made with FAIRSP_API_KEY to that key's present value.

    That key, the operator's, has no row to revoke, so this is what ends its sign-ins when its value
    changes. For any other key, the HMAC depends on the token alone.
    """
    key = settings.api_key.get_secret_value() if key_id == OPERATOR and settings.api_key else ""
    return hmac.new(token.encode(), key.encode(), "sha256").hexdigest()


def _add(session: Session, settings: Settings, key_id: str, once: bool) -> str:
    """Store a new sign-in for a key, and return its token. Expired ones are deleted first."""
    session.execute(delete(SignIn).where(SignIn.expires_at <= now()))
    token = secrets.token_urlsafe(32)
    expiry = now() + (_LINK_LIFE if once else SESSION_LIFE)
    seal = _seal(settings, key_id, token)
    session.add(
        SignIn(digest=keys.digest(token), key_id=key_id, seal=seal, once=once, expires_at=expiry)
    )
    return token


def start(session: Session, settings: Settings, key: str, *, once: bool = False) -> str:
    """Return the token of a new session for an API key, or with `once` of a single-use link."""
    if (caller := keys.find_caller(session, settings, keys.digest(key.strip()))) is None:
        raise UnauthorizedError("That key is unknown or revoked.")
    return _add(session, settings, caller.key_id, once)


def find_caller(
    session: Session, settings: Settings, token: str, *, once: bool = False
) -> Caller | None:
    """Return the caller that a session's token stands for, or None if it is not valid.

    With `once`, the token must be a link's.
    """
    query = select(SignIn).filter_by(digest=keys.digest(token), once=once)
    sign_in = session.scalar(query.where(SignIn.expires_at > now()))
    if sign_in is None or sign_in.seal != _seal(settings, sign_in.key_id, token):
        return None
    return keys.caller_by_id(session, settings, sign_in.key_id)


def follow_link(session: Session, settings: Settings, token: str) -> str:
    """Use up a link's token, and return the token of a new session."""
    caller = find_caller(session, settings, token, once=True)
    if caller is None or not end(session, token):
        raise UnauthorizedError("That link has been used, or has expired. Sign in with a key.")
    return _add(session, settings, caller.key_id, once=False)


def end(session: Session, token: str) -> bool:
    """Delete a sign-in, and return whether it still existed."""
    deletion = delete(SignIn).filter_by(digest=keys.digest(token)).returning(SignIn.digest)
    return session.scalar(deletion) is not None
