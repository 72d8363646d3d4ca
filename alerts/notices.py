"""Notices other than an alert's own: withdrawals, and news for the operator."""

import secrets
from collections.abc import Mapping
from datetime import datetime

import msgspec

from alerts.payloads import Body, OperatorBody, WithdrawalBody, WithdrawalData, stable_id
from store import deliveries, outbox, recipients
from store.database import Connection


def announce_withdrawal(
    connection: Connection, account_id: int, ref: str, now: datetime
) -> list[str]:
    """Tell the endpoints that may have heard of a person, and return their names.

    Call it in the transaction that deletes the account, before the deletion and after
    `holdings.lock`, which keeps a delivery from telling anyone else.
    """
    told = recipients.of_account(connection, account_id)
    if told:
        id_ = random_id()  # one derived from the reference would be a trace of it
        body = WithdrawalBody("account.withdrawn", now, WithdrawalData(ref))
        outbox.add(connection, notice(id_, body, state="routed"), now)
        deliveries.queue(connection, [(id_, endpoint, now) for endpoint in told])
    return told


def tell_operator(
    connection: Connection,
    type: str,
    key: str,
    data: Mapping[str, object],
    now: datetime,
    *,
    account_id: int | None = None,
) -> None:
    """Send news to the endpoints that take operator notices, once for each `type` and `key`.

    A sentence in `data["message"]` leads the message in chat and email. News that names a person
    must give their `account_id`, so that it is erased with them.
    """
    body = OperatorBody(type, now, dict(data))
    outbox.add(connection, notice(stable_id("msg", type, key), body, account_id=account_id), now)


def random_id() -> str:
    return f"msg_{secrets.token_hex(10)}"


def notice(
    id_: str, body: Body, *, state: outbox.NewState = "ready", account_id: int | None = None
) -> outbox.Notice:
    return outbox.Notice(
        id=id_,
        type=body.type,
        body=msgspec.json.encode(body).decode(),
        happened_at=body.timestamp,
        state=state,
        account_id=account_id,
    )
