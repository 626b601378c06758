"""Sessions in the console. Each stands for a key, and has its project, its role and its life."""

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

SESSION_LIFE, _LINK_LIFE = timedelta(hours=12), timedelta(hours=1)


def _seal(settings: Settings, key_id: str, token: str) -> str:
    key = settings.api_key.get_secret_value() if key_id == OPERATOR and settings.api_key else ""
    return hmac.new(token.encode(), key.encode(), "sha256").hexdigest()


def _add(session: Session, settings: Settings, key_id: str, once: bool) -> str:
    session.execute(delete(SignIn).where(SignIn.expires_at <= now()))
    token, expiry = secrets.token_urlsafe(32), now() + (_LINK_LIFE if once else SESSION_LIFE)
    seal = _seal(settings, key_id, token)
    session.add(
        SignIn(digest=keys.digest(token), key_id=key_id, seal=seal, once=once, expires_at=expiry)
    )
    return token


def start(session: Session, settings: Settings, key: str, *, once: bool = False) -> str:
    """The token of a new session, or with `once` of a link."""
    if (caller := keys.find_caller(session, settings, keys.digest(key.strip()))) is None:
        raise UnauthorizedError("That key is unknown or revoked.")
    return _add(session, settings, caller.key_id, once)


def find_caller(
    session: Session, settings: Settings, token: str, *, once: bool = False
) -> Caller | None:
    own = select(SignIn).filter_by(digest=keys.digest(token), once=once)
    found = session.scalar(own.where(SignIn.expires_at > now()))
    if found is None or found.seal != _seal(settings, found.key_id, token):
        return None
    return keys.caller_by_id(session, settings, found.key_id)


def follow_link(session: Session, settings: Settings, token: str) -> str:
    """Spend a link on a new session's token."""
    caller = find_caller(session, settings, token, once=True)
    if caller is None or not end(session, token):
        raise UnauthorizedError("That link has been used, or has expired. Sign in with a key.")
    return _add(session, settings, caller.key_id, once=False)


def end(session: Session, token: str) -> bool:
    """False if it had ended already."""
    ended = delete(SignIn).filter_by(digest=keys.digest(token)).returning(SignIn.digest)
    return session.scalar(ended) is not None
