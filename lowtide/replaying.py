"""A replay from start to finish: an archive in, a replay folder out."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import msgspec

from alerts.amounts import tally
from alerts.policy import Turn
from detectors.model import Model
from detectors.records.errors import LowtideError
from lowtide import interpreter
from lowtide.reports.replay import MeasuresFile, Summary, write_results
from store import timelines
from store.database import Database
from stream.archives import Archive
from stream.pipeline import Pipeline
from stream.replay import BATCH_SIZE, replay
from stream.tables import AccountRow
from stream.workers import SharedPipeline, Workers, start_workers

_DRAFT = ".unfinished-replay-"


def workers_for(load: Callable[[], Model], count: int) -> AbstractContextManager[Workers | None]:
    """So many processes for a replay. One means this one."""
    return start_workers(partial(_tuned, load), count) if count > 1 else nullcontext()


def _tuned(load: Callable[[], Model]) -> Model:
    interpreter.tune()
    return load()


def replay_into(
    out: Path,
    archive: Archive,
    database: Database,
    model: Model,
    table: Sequence[AccountRow] = (),
    *,
    batch_size: int = BATCH_SIZE,
    measures: bool = False,
    workers: Workers | None = None,
    notes: Mapping[str, str] | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> Summary:
    """Replay in the empty `database`. Earlier results in `out` are replaced only on success.

    `workers` must hold the same model.
    """
    started = time.perf_counter()
    out.mkdir(parents=True, exist_ok=True)
    # It has no name until the end, so a replay that is killed leaves no one's measures behind.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=out) as measured:
        on_closed = MeasuresFile(measured, model) if measures else None
        pipeline = (
            SharedPipeline(database, workers, on_closed)
            if workers
            else Pipeline(database, model, on_closed=on_closed)
        )
        outcome = replay(archive, pipeline, table, batch_size=batch_size, on_progress=on_progress)
        if not outcome.done["posts"]:
            raise LowtideError(f"No post was left to replay. Skipped: {tally(outcome.skipped)}.")
        with _draft(out) as draft, database.transaction() as connection:
            if measures:
                measured.seek(0)
                with (draft / "measures.csv").open("w", encoding="utf-8", newline="") as file:
                    shutil.copyfileobj(measured, file)
            summary = Summary(
                posts=outcome.done["posts"],
                accounts=timelines.count_started(connection),
                days=outcome.done["days_closed"],
                alerts=outcome.done[Turn.OPENED.value] + outcome.done["urgent"],
                skipped=dict(sorted(outcome.skipped.items())),
                seconds=0,
                model=f"{model.name} ({model.id})",
                device=str(model.device),
            )
            write_results(connection, draft, model, summary, notes or {})
            seconds = round(time.perf_counter() - started, 3)
            summary = msgspec.structs.replace(summary, seconds=seconds)
            (draft / "summary.json").write_bytes(
                msgspec.json.format(msgspec.json.encode(summary)) + b"\n"
            )
    return summary


@contextmanager
def _draft(out: Path) -> Iterator[Path]:
    """A folder whose files replace the results in `out` if all goes well."""
    for left in out.glob(f"{_DRAFT}*"):  # by a replay that was killed while it wrote
        shutil.rmtree(left)
    with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=out) as name:
        yield Path(name)
        (out / "measures.csv").unlink(missing_ok=True)
        for result in list(Path(name).iterdir()):
            result.replace(out / result.name)
