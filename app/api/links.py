"""Make and check the short-lived signed links that open an HTML report without an API key.

A link opens the page of one job or monitor. It works only while the key that made it is valid.
"""

import hashlib
import re

from itsdangerous import TimestampSigner
from sqlalchemy.orm import Session

from app.api.routing import Call
from core.errors import UnauthorizedError
from core.store import keys
from core.store.keys import Caller
from core.store.settings import Settings

_TOKEN_PATTERN = r"^\w{1,32}\.\w{32}\.[\w.-]{1,100}$"
"""The form of a link's token: the key's id, the job's or monitor's id, and then a timestamp with
the signature, all joined by dots."""


def _signer(caller: Caller) -> TimestampSigner:
    """Return the object that signs and checks tokens with the secret of the caller's project."""
    return TimestampSigner(caller.link_secret, salt="report", digest_method=hashlib.sha256)


def report_link(call: Call, job_id: str) -> str:
    """Return a new link to the page of the job or monitor that has this id."""
    token = _signer(call.caller).sign(f"{call.caller.key_id}.{job_id}").decode()
    return f"{call.base_url}reports/{token}"


def open_link(session: Session, settings: Settings, token: str) -> tuple[Caller, str]:
    """Return who made a link, and the id of its job or monitor.

    Refuse a link that is forged or expired, or whose key has been revoked.
    """
    if re.fullmatch(_TOKEN_PATTERN, token, re.ASCII):
        key_id, job_id, _ = token.split(".", 2)
        caller = keys.caller_by_id(session, settings, key_id)
        if caller and _signer(caller).validate(token, max_age=settings.link_seconds):
            return caller, job_id
    raise UnauthorizedError("This link has expired, or is wrong.")
