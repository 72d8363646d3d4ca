"""A replay from start to finish: an archive in, a replay folder out."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from pathlib import Path

import msgspec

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
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out) as name:
        draft = Path(name)
        with ExitStack() as stack:
            on_closed = None
            if measures:
                file = (draft / "measures.csv").open("w", encoding="utf-8", newline="")
                on_closed = MeasuresFile(stack.enter_context(file), model)
            pipeline = (
                SharedPipeline(database, workers, on_closed)
                if workers
                else Pipeline(database, model, on_closed=on_closed)
            )
            outcome = replay(
                archive, pipeline, table, batch_size=batch_size, on_progress=on_progress
            )
        if not outcome.done["posts"]:
            reasons = ", ".join(f"{reason} {n:,}" for reason, n in outcome.skipped.most_common())
            raise LowtideError(f"No post was left to replay. Skipped: {reasons or 'none'}.")
        with database.transaction() as connection:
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
        summary = msgspec.structs.replace(summary, seconds=round(time.perf_counter() - started, 3))
        (draft / "summary.json").write_bytes(
            msgspec.json.format(msgspec.json.encode(summary)) + b"\n"
        )
        (out / "measures.csv").unlink(missing_ok=True)
        for result in list(draft.iterdir()):
            result.replace(out / result.name)
    return summary
