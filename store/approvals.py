"""X's written approval. It lives in the audit log, so no restore can undo its revocation."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import text

from store import audit
from store.database import Connection


@dataclass(frozen=True)
class Approval:
    reference: str | None
    """Where the document is kept. None once it is revoked."""
    recorded_by: str
    recorded_at: datetime


def record(connection: Connection, reference: str | None, *, actor: str, now: datetime) -> None:
    """Record the approval, or with no `reference` that it has ended."""
    action = "source.approved" if reference else "source.revoked"
    detail = {"platform": "x", "reference": reference}
    audit.record(connection, actor=actor, action=action, now=now, detail=detail)


def latest(connection: Connection) -> Approval | None:
    query = """
        SELECT detail ->> 'reference', actor, at FROM audit
        WHERE action IN ('source.approved', 'source.revoked') ORDER BY at DESC, id DESC LIMIT 1
    """
    row = connection.execute(text(query)).first()
    return Approval(*row) if row else None
