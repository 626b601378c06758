"""Short-lived links to HTML reports. Each opens one report, while the key that made it is valid."""

import hashlib
import re

from itsdangerous import TimestampSigner
from sqlalchemy.orm import Session

from app.api.routing import Call
from core.errors import UnauthorizedError
from core.store import keys
from core.store.keys import Caller
from core.store.settings import Settings

LINK_PATTERN = r"^\w{1,32}\.\w{32}\.[\w.-]{1,100}$"


def _signer(caller: Caller) -> TimestampSigner:
    return TimestampSigner(caller.link_secret, salt="report", digest_method=hashlib.sha256)


def report_link(call: Call, job_id: str) -> str:
    token = _signer(call.caller).sign(f"{call.caller.key_id}.{job_id}").decode()
    return f"{call.base_url}reports/{token}"


def open_link(session: Session, settings: Settings, token: str) -> tuple[Caller, str]:
    """Who made the link, and the id of its job."""
    if re.fullmatch(LINK_PATTERN, token, re.ASCII):
        key_id, job_id, _ = token.split(".", 2)
        caller = keys.caller_by_id(session, settings, key_id)
        if caller and _signer(caller).validate(token, max_age=settings.link_seconds):
            return caller, job_id
    raise UnauthorizedError("This link has expired, or is wrong.")
