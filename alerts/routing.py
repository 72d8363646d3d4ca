"""Who is on duty for an alert."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from alerts import hours
from alerts.policy import Severity
from store import endpoints, routes
from store.database import Connection
from store.routes import Route


@dataclass(frozen=True)
class Rota:
    """The routes, and the endpoints that are not disabled."""

    routes: Mapping[str, Route]
    usable: frozenset[str]

    @classmethod
    def load(cls, connection: Connection) -> "Rota":
        known = endpoints.load(connection).values()
        usable = frozenset(each.name for each in known if not each.disabled_at)
        return cls(routes.load(connection), usable)

    def matching(self, severity: str, group: str | None) -> list[Route]:
        return [
            route
            for route in self.routes.values()
            if severity in route.severities and route.takes(group)
        ]

    def destinations(self, severity: str, group: str | None, now: datetime) -> dict[str, datetime]:
        """The endpoints that get an alert first, and when each does."""
        found: dict[str, datetime] = {}
        for route in self.matching(severity, group):
            if severity == Severity.URGENT:
                found |= {contact.endpoint: now for contact in self.chain(route, now)[:1]}
            elif contacts := self._stand_ins(route) or self._reach(route):
                starts = [(each.endpoint, _next_cover(each, now)) for each in contacts]
                endpoint, start = min(starts, key=lambda pair: pair[1])
                found[endpoint] = min(start, found.get(endpoint, start))
        return found

    def chain(self, route: Route, now: datetime) -> list[Route]:
        """The contacts for an urgent alert, in turn, one for each endpoint.

        With no one on duty they are all tried regardless: such an alert never waits for morning.
        """
        contacts = list(self._walk(route, now, set())) or self._reach(route)
        firsts: dict[str, Route] = {}
        for contact in contacts:
            firsts.setdefault(contact.endpoint, contact)
        return list(firsts.values())

    def forecast(
        self, severity: str, group: str | None, now: datetime
    ) -> list[tuple[datetime, str]]:
        """When each endpoint would first hear of an alert that no one answers."""
        firsts = self.destinations(severity, group, now)
        for route in self.matching(severity, group) if severity == Severity.URGENT else ():
            at = now
            for contact in self.chain(route, now):
                firsts[contact.endpoint] = min(at, firsts.get(contact.endpoint, at))
                at += timedelta(minutes=contact.wait_minutes)
        return sorted((at.astimezone(now.tzinfo), name) for name, at in firsts.items())

    def other_teams(self, group: str | None) -> set[str]:
        """The endpoints that routes lead to, but only for other groups than this."""
        own: set[str] = set()
        others: set[str] = set()
        for route in self.routes.values():
            if route.severities:
                serving = own if route.takes(group) else others
                serving.update(contact.endpoint for contact in self._reach(route))
        return others - own

    def _walk(self, route: Route, now: datetime | None, seen: set[str]) -> Iterator[Route]:
        """Those on duty at `now`, or with None all that `route` can lead to."""
        seen.add(route.name)
        on_duty = now is None or _on_duty(route, now)
        if on_duty and route.endpoint in self.usable:
            yield route
        for name in (None if now and on_duty else route.out_of_hours, route.next_contact):
            if name and name not in seen:
                yield from self._walk(self.routes[name], now, seen)

    def _reach(self, route: Route) -> list[Route]:
        return list(self._walk(route, None, set()))

    def _stand_ins(self, route: Route) -> list[Route]:
        """The route and those that cover for it out of hours."""
        found = [route]
        while (name := found[-1].out_of_hours) and self.routes[name] not in found:
            found.append(self.routes[name])
        return [each for each in found if each.endpoint in self.usable]

    def reaches_anyone(self, route: Route) -> bool:
        return bool(self._reach(route))


def _on_duty(route: Route, now: datetime) -> bool:
    return not route.hours or hours.parse(route.hours, route.timezone or "UTC").covers(now)


def _next_cover(route: Route, now: datetime) -> datetime:
    return hours.parse(route.hours, route.timezone or "UTC").next_cover(now) if route.hours else now


def has_urgent_route(connection: Connection) -> bool:
    """Whether any route takes urgent alerts to an endpoint that is not disabled."""
    rota = Rota.load(connection)
    urgent = (route for route in rota.routes.values() if Severity.URGENT in route.severities)
    return any(map(rota.reaches_anyone, urgent))


def urgent_gaps(connection: Connection) -> list[str]:
    """Where urgent alerts have a route at all, a sentence for each group that it leaves out."""
    groups = groups_without_urgent_route(connection) if has_urgent_route(connection) else []
    whose = (f"the group {group}" if group else "accounts in no group" for group in groups)
    return [f"urgent alerts for {each} have no route." for each in whose]


def groups_without_urgent_route(connection: Connection) -> list[str | None]:
    """The groups whose urgent alerts would reach no one. None is the accounts in no group."""
    rota = Rota.load(connection)
    return [
        group
        for group in routes.groups_in_use(connection)
        if not any(map(rota.reaches_anyone, rota.matching(Severity.URGENT, group)))
    ]
