"""Holds an account's tick until the workers have taken what its partition held."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from store import health
from stream import ticks
from stream.intake import Intake
from stream.kafka.consuming import MISPLACED
from stream.kafka.lag import LagWatch
from stream.kafka.topic import Offsets, partition_of


@dataclass(frozen=True)
class _Wait:
    plan: ticks.Plan
    ends: dict[int, int]
    """Of every partition, just after the plan was made."""
    partitions: set[int]
    """Those whose accounts it has yet to be carried out for."""


class KafkaTicks:
    """Carries out each plan at a later step, for each partition once the group is far enough in it.

    The wait between steps also lets a history from another producer show that it is still coming.
    """

    def __init__(self, intake: Intake, watch: LagWatch) -> None:
        self.lag = 0
        self._intake = intake
        self._watch = watch
        self._waits: list[_Wait] = []

    @property
    def waiting(self) -> ticks.Plan | None:
        """The oldest plan that has not been carried out in full."""
        return self._waits[0].plan if self._waits else None

    def step(self, beat: Callable[[], None]) -> Counter[str] | None:
        """What a tick did, or None if the group is not yet far enough in any partition."""
        # Taken out first, so that no plan outlives an outage: producers may have held events back.
        waits, self._waits = self._waits, []
        offsets = self._look()
        mixed = set(map(int, self._intake.transact(health.totals).get(MISPLACED, ())))
        done, kept = None, []
        for wait in waits:
            behind = {
                partition
                for partition, each in offsets.items()
                if (each.committed or 0) < min(wait.ends.get(partition, 0), each.end)
            }
            held = wait.partitions if behind & mixed else wait.partitions & behind
            if held:
                kept.append(replace(wait, partitions=held))
            if through := wait.partitions - held:
                due = [d for d in wait.plan.due if partition_of(d.ref, len(wait.ends)) in through]
                closed = ticks.carry_out(self._intake, replace(wait.plan, due=due), beat)
                done = closed + (done or Counter())
        if free := set(offsets).difference(*(wait.partitions for wait in kept)):
            plan = ticks.plan(self._intake.database, self._intake.clock())
            ends = {partition: each.end for partition, each in self._look().items()}
            kept.append(_Wait(plan, ends, free))
        self._waits = kept
        return done

    def _look(self) -> dict[int, Offsets]:
        offsets = self._watch.look()
        self.lag = sum(len(each.waiting) for each in offsets.values())
        return offsets
