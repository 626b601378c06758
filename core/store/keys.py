"""Create, revoke and look up API keys.

A key belongs to one project, the tenant that owns datasets and jobs, and has one role. Only its
SHA-256 digest is stored. A key is 256 random bits, so it cannot be guessed from the digest.
"""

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
"""The name of the project that always exists, and that FAIRSP_API_KEY belongs to."""
OPERATOR = "environment"
"""The key id that stands for the operator's key in FAIRSP_API_KEY, which is never stored."""
TRUSTED_SECONDS = 1.0
"""How long an API process caches what it read about a key or a model. A longer time saves queries,
but delays the effect of revoking a key or erasing a model."""


@dataclass(frozen=True)
class Caller:
    """The identity behind a request: a valid key, with its project and role."""

    key_id: str
    project_id: str
    role: Role
    link_secret: str = field(repr=False)
    """The project's secret for signing links to its reports."""


def digest(key: str) -> str:
    """Return the SHA-256 digest of a key or token, in hexadecimal."""
    return hashlib.sha256(key.encode()).hexdigest()


def ensure_project(session: Session, name: str) -> Project:
    """Return the project with this name, creating it if there is none."""
    project = session.scalar(select(Project).filter_by(name=name)) or Project(name=name)
    session.add(project)
    session.flush()
    return project


def create_key(session: Session, project: str, name: str, role: Role = Role.ADMIN) -> str:
    """Create a key for the named project, and return it. It cannot be read again later."""
    key = f"fsp_{secrets.token_urlsafe(32)}"
    stored_project = ensure_project(session, project)
    session.add(ApiKey(project=stored_project, name=name, role=role, digest=digest(key)))
    return key


def list_keys(session: Session) -> list[ApiKey]:
    """Return every project's stored keys, oldest first, including the revoked ones."""
    return list(session.scalars(select(ApiKey).order_by(ApiKey.id)))


def revoke_key(session: Session, id_or_key: str) -> ApiKey:
    """Revoke a key, given its id or the key itself, and return its record."""
    key = session.scalar(
        select(ApiKey).where((ApiKey.id == id_or_key) | (ApiKey.digest == digest(id_or_key)))
    )
    if key is None:
        raise NotFoundError("There is no such key. `fairsp keys list` shows the ids.")
    key.revoked_at = key.revoked_at or now()
    return key


def find_caller(session: Session, settings: Settings, key_digest: str) -> Caller | None:
    """Return the caller whose key has this digest, or None if it is unknown or revoked."""
    stored = session.scalar(select(ApiKey).filter_by(digest=key_digest))
    if stored:
        return caller_by_id(session, settings, stored.id)
    if settings.api_key:
        operator_digest = digest(settings.api_key.get_secret_value())
        if hmac.compare_digest(operator_digest, key_digest):
            return caller_by_id(session, settings, OPERATOR)
    return None


def caller_by_id(session: Session, settings: Settings, key_id: str) -> Caller | None:
    """Return the caller whose key has this id, or None if it is unknown or revoked."""
    if key_id == OPERATOR and settings.api_key:
        project = session.scalars(select(Project).filter_by(name=DEFAULT_PROJECT)).one()
        role = Role.ADMIN
    elif (key := session.get(ApiKey, key_id)) and not key.revoked_at:
        project = key.project
        role = Role(key.role)
    else:
        return None
    return Caller(key_id, project.id, role, project.link_secret)
