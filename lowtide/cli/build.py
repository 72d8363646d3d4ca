"""`lowtide build`: what training needs, made from a user's own data."""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import lowtide
from alerts.amounts import counted, tally
from detectors.records.errors import LowtideError
from lowtide.cli import cohorts
from lowtide.cli.archives import (
    AccountOption,
    Archives,
    ColumnOption,
    DayFirstOption,
    ZoneOption,
    reading,
)
from lowtide.cli.replay import OutOption
from lowtide.cli.terminal import JsonOption, progress, say, show, show_json, show_table

app = typer.Typer(
    name="build",
    help="Make labels, a lexicon, sentence heads or a mood teacher from your own data.",
    no_args_is_help=True,
)

_TERMS_SHOWN = 20

Sheet = Annotated[Path, typer.Argument(metavar="CSV", help="Labelled texts, under a header row.")]
OutFile = Annotated[
    Path, typer.Option("--out", metavar="FILE", dir_okay=False, help="The new file to write.")
]


class Task(StrEnum):
    SENTIMENT = "sentiment"
    EMOTION = "emotion"
    TARGETED = "targeted"


@app.command(epilog="Example: lowtide build labels posts.jsonl.gz --event covid --out accounts.csv")
def labels(
    archives: Archives,
    out: OutFile,
    events: Annotated[
        list[str] | None,
        typer.Option(
            "--event",
            metavar="PHRASE",
            help="The index event: covid, or what follows 'I', such as 'gave birth'. Repeatable.",
        ),
    ] = None,
    reports: Annotated[
        int, typer.Option(min=1, metavar="N", help="The fewest reports of depression by a case.")
    ] = 4,
    posts: Annotated[
        int,
        typer.Option(
            min=1, metavar="N", help="The fewest posts each side of the event, or before the onset."
        ),
    ] = 26,
    controls: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="The most controls for each case.")
    ] = 5,
    test_share: Annotated[
        float,
        typer.Option(min=0, max=0.9, metavar="SHARE", help="Mark this share of sets as `test`."),
    ] = 0,
    accounts: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="Accounts' time zones and, if any, their consent dates."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For ties and the split.")] = 0,
    as_json: JsonOption = False,
    zone: ZoneOption = None,
    day_first: DayFirstOption = None,
    columns: ColumnOption = None,
) -> None:
    """Find people who report depression, match controls to them, and write an accounts table."""
    from lowtide.reports.tables import write_table
    from lowtide.research.labelling import table
    from lowtide.research.labelling.matching import Rules
    from lowtide.research.labelling.statements import IndexEvent
    from lowtide.settings import load_settings
    from stream.tables import read_accounts

    _require_new(out)
    event = IndexEvent(events) if events else None
    rules = Rules(event=event, reports=reports, posts=posts, controls=controls, seed=seed)
    known = read_accounts(accounts, day_first=day_first) if accounts else []
    with (
        reading(archives, None, zone, day_first, columns) as archive,
        progress("Labelling", "events", archive.count) as on_progress,
    ):
        done = table.label(archive, known, rules, load_settings().scratch, test_share, on_progress)
    write_table(out, done.rows)
    if as_json:
        show_json({"cases": done.cases, "controls": done.controls, "left_out": {**done.left_out}})
    say(f"Wrote {done.cases:,} cases and {done.controls:,} controls to {out}.")
    say(f"Left out: {tally(done.left_out)}.")


@app.command(epilog="Example: lowtide build lexicon forum.jsonl.gz --out depression.dic")
def lexicon(
    archives: Archives,
    out: OutFile,
    lines: Annotated[
        bool, typer.Option("--lines", help="The corpus is plain UTF-8 files, a text a line.")
    ] = False,
    background: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="General prose, a text a line, for tf-idf's rarity."),
    ] = None,
    seeds: Annotated[
        list[str] | None,
        typer.Option("--seed-word", metavar="WORD", help="In place of depress*. Repeatable."),
    ] = None,
    share: Annotated[
        float,
        typer.Option(
            min=0.0001, max=1, metavar="SHARE", help="Of all words, to take by PMI and by LLR."
        ),
    ] = 0.01,
    size: Annotated[int, typer.Option(min=1, metavar="N", help="The most words to keep.")] = 1000,
    as_json: JsonOption = False,
    account: AccountOption = None,
    zone: ZoneOption = None,
    day_first: DayFirstOption = None,
    columns: ColumnOption = None,
) -> None:
    """Find the words that go with depression in a corpus, for the `lexicons` setting."""
    from detectors.fitting.lexicon import as_dictionary, build_lexicon
    from lowtide.research.corpora import lines_of, standing_texts

    if out.suffix.lower() != ".dic":
        raise LowtideError("The name given to --out must end in .dic, to be read as a dictionary.")
    _require_new(out)
    with ExitStack() as stack:
        if lines:
            corpus = lines_of(archives)
        else:
            opened = reading(archives, account, zone, day_first, columns, latest_only=True)
            corpus = standing_texts(stack.enter_context(opened))
        general = lines_of([background]) if background else None
        terms = build_lexicon(corpus, general, seeds=seeds or ["depress*"], share=share, size=size)
    out.write_text(as_dictionary(terms), encoding="utf-8")
    if as_json:
        show_json(terms)
    else:
        rows = [
            (t.word, t.texts, t.with_seed, f"{t.pmi:.2f}", f"{t.llr:.1f}", f"{t.tf_idf:.2f}")
            for t in terms[:_TERMS_SHOWN]
        ]
        show_table(["word", "texts", "with seed", "pmi", "llr", "tf-idf"], rows)
    say(f"Wrote {counted(len(terms), 'word')} to {out}. Read it before setting LOWTIDE_LEXICONS.")


@app.command(epilog="Example: lowtide build heads sentences.csv --out my-reader")
def heads(
    file: Sheet,
    out: OutOption,
    reader: cohorts.ReaderOption = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the held-out fifth.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Refit the symptom heads on your labelled sentences. The folder then works as --reader."""
    lowtide.require_train_extra()
    from lowtide.research.building import build_heads
    from lowtide.settings import load_settings

    measured = build_heads(file, out, reader, load_settings(), seed)
    if as_json:
        show_json(measured)
    else:
        rows = [(c.measure, c.n, f"{c.before:.3f}", f"{c.after:.3f}") for c in measured]
        show_table(["measure", "texts", "before", "after"], rows)
    say(f"Give it to `lowtide train` as --reader {out}")


@app.command(
    epilog="Example: lowtide build teacher emotion texts.csv --encoder roberta-base --out mood"
)
def teacher(
    task: Annotated[Task, typer.Argument(help="targeted is sentiment toward a named target.")],
    file: Sheet,
    out: OutOption,
    encoder: Annotated[
        str, typer.Option(metavar="NAME", help="The encoder: a Hugging Face name, or a folder.")
    ],
    seed: cohorts.SeedOption = 0,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="The most steps. By default, four passes.")
    ] = None,
    rate: cohorts.RateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Tune Mood2Content's mood encoder on your labelled texts. It then works as --teacher."""
    lowtide.require_train_extra()
    from detectors.fitting.systems.system import Options
    from detectors.reader import choose_device
    from lowtide.research.building import build_teacher
    from lowtide.settings import load_settings

    device = choose_device(load_settings().device)
    options = Options(
        device=device, seed=seed, steps=steps, rate=Options.rate if rate is None else rate
    )
    with cohorts.steps_shown():
        done = build_teacher(task.value, file, out, encoder, options)
    if as_json:
        show_json(done)
    else:
        figures = f"Accuracy {done.accuracy:.3f} and macro-F1 {done.macro_f1:.3f}"
        show(f"{figures} on {done.held_out:,} held-out texts.")
    if done.accuracy <= done.commonest_share:
        say("Warning: naming the commonest label does as well. Give more texts or --steps.")
    say(f"Give it to `lowtide train mood2content` as --teacher {out}")


def _require_new(out: Path) -> None:
    if out.exists():
        raise LowtideError(f"{out} exists already. Remove it, or give another name.")
    out.parent.mkdir(parents=True, exist_ok=True)
