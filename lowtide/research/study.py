"""What training and evaluation share: a cohort, how to fit on it, and whom to tell."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from detectors.fitting.systems.folds import Indexes
from detectors.fitting.systems.system import Options, Sample
from detectors.reader import Reader
from lowtide.research.cohort import Cohort
from lowtide.research.views import View, view_of

Progress = Callable[[str, str, int], AbstractContextManager[Callable[[int], None]]]
"""Given what is being done, its unit and the total, it yields the function that sets the count."""


@dataclass(frozen=True)
class Study:
    cohort: Cohort
    options: Options
    progress: Progress = lambda *_: nullcontext(lambda _: None)

    def read(self, reader: Reader, ids: Indexes) -> tuple[Sample, View]:
        """Encode the posts that the cache lacks, and make each account's window."""
        with self.progress("Encoding", "accounts", len(ids)) as on_progress:
            sample = self.cohort.sample(reader, ids, on_progress)
        with self.progress("Counting words", "accounts", len(ids)) as on_progress:
            return sample, view_of(self.cohort, sample, on_progress)


def threads_for(*, costly: bool) -> AbstractContextManager[object]:
    """Many small operations are quickest on one thread: on a busy machine the others only spin."""
    limit: AbstractContextManager[object] = threadpool_limits(None if costly else 1)
    return limit
