"""Which alerts go to which endpoint."""

from dataclasses import asdict, dataclass, field

from sqlalchemy import text

from store.coverage import SEVERITIES
from store.database import Connection


@dataclass(frozen=True, kw_only=True)
class Route:
    name: str
    endpoint: str
    severities: list[str] = field(default_factory=lambda: list(SEVERITIES))
    """Empty for a standby route, which takes only what other routes pass to it."""
    groups: list[str] | None = None
    hours: str | None = None
    timezone: str | None = None
    out_of_hours: str | None = None
    next_contact: str | None = None
    wait_minutes: int = 15
    """How long an urgent alert waits here for an acknowledgement."""

    def takes(self, group: str | None) -> bool:
        return self.groups is None or group in self.groups


def lock(connection: Connection) -> None:
    """Take turns, until the transaction ends, with all who route notices or change routes."""
    connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('lowtide.routes'))"))


def load(connection: Connection) -> dict[str, Route]:
    rows = connection.execute(text("SELECT * FROM routes ORDER BY name"))
    return {row.name: Route(**row._asdict()) for row in rows}


def save(connection: Connection, route: Route) -> None:
    values = asdict(route)
    query = f"""
        INSERT INTO routes ({", ".join(values)}) VALUES ({", ".join(f":{name}" for name in values)})
        ON CONFLICT (name) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in values)}
    """
    connection.execute(text(query), values)


def remove(connection: Connection, name: str) -> None:
    connection.execute(text("DELETE FROM routes WHERE name = :name"), {"name": name})


def groups_in_use(connection: Connection) -> list[str | None]:
    """The groups that have an account. None stands for the accounts in no group."""
    return list(connection.scalars(text("SELECT DISTINCT group_name FROM accounts ORDER BY 1")))
