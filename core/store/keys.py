"""API keys. Only their SHA-256 digests are stored: a key is 256 random bits, past any guessing."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from core.errors import NotFoundError
from core.store.models import ApiKey, Project, Role, now
from core.store.settings import Settings

DEFAULT_PROJECT = "default"
OPERATOR = "environment"
"""The id of the key in FAIRSP_API_KEY, which is never stored."""
TRUSTED_SECONDS = 1.0
"""How long an API process goes on trusting what it last read of a key or a model."""


@dataclass(frozen=True)
class Caller:
    key_id: str
    project_id: str
    role: Role
    link_secret: str = field(repr=False)


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def ensure_project(session: Session, name: str) -> Project:
    project = session.scalar(select(Project).filter_by(name=name)) or Project(name=name)
    session.add(project)
    session.flush()
    return project


def create_key(session: Session, project: str, name: str, role: Role = Role.ADMIN) -> str:
    key = f"fsp_{secrets.token_urlsafe(32)}"
    owner = ensure_project(session, project)
    session.add(ApiKey(project=owner, name=name, role=role, digest=digest(key)))
    return key


def list_keys(session: Session) -> list[ApiKey]:
    return list(session.scalars(select(ApiKey).order_by(ApiKey.id)))


def revoke_key(session: Session, id_or_key: str) -> ApiKey:
    found = session.scalar(
        select(ApiKey).where((ApiKey.id == id_or_key) | (ApiKey.digest == digest(id_or_key)))
    )
    if found is None:
        raise NotFoundError("There is no such key. `fairsp keys list` shows the ids.")
    found.revoked_at = found.revoked_at or now()
    return found


def find_caller(session: Session, settings: Settings, key_digest: str) -> Caller | None:
    stored = session.scalar(select(ApiKey).filter_by(digest=key_digest))
    if stored:
        return caller_by_id(session, settings, stored.id)
    operator = settings.api_key and digest(settings.api_key.get_secret_value())
    if operator and hmac.compare_digest(operator, key_digest):
        return caller_by_id(session, settings, OPERATOR)
    return None


def caller_by_id(session: Session, settings: Settings, key_id: str) -> Caller | None:
    if key_id == OPERATOR and settings.api_key:
        project = session.scalars(select(Project).filter_by(name=DEFAULT_PROJECT)).one()
        role = Role.ADMIN
    elif (key := session.get(ApiKey, key_id)) and not key.revoked_at:
        project, role = key.project, Role(key.role)
    else:
        return None
    return Caller(key_id, project.id, role, project.link_secret)
