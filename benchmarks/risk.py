"""The bundled risk on accounts and sentences that it was neither fitted nor tuned on.

python benchmarks/risk.py DATA [--model DIR]

Intervals are 95% bootstrap intervals over accounts; those of alert rates are exact Poisson.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.stats import chi2
from sklearn.metrics import roc_auc_score

from alerts.policy import Episode, Turn, step
from detectors.fitting import corpus
from detectors.fitting.risk import twins
from detectors.fitting.risk.material import Account, Timeline, read_accounts, read_additions
from detectors.fitting.written import written
from detectors.model import Model
from detectors.records.events import Post
from detectors.records.readings import Readings
from detectors.records.scores import Scores, State
from detectors.tallying import Tallier
from detectors.timelines import join
from detectors.words.lexicons import Lexicons

DRAWS = 20
"""Twins made from each account."""

Table = NDArray[np.float64]


def interval(rows: Table, statistic: Callable[[Table], float] = np.mean, digits: int = 2) -> str:
    """`rows` has one for each account."""
    random = np.random.default_rng(0)
    drawn = [statistic(random.choice(rows, len(rows))) for _ in range(2000)]
    low, high = np.nanquantile(drawn, [0.025, 0.975])
    return f"{statistic(rows):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def report_twins(
    model: Model,
    backgrounds: Sequence[Sequence[Timeline]],
    additions: Mapping[str, Timeline],
    random: Generator,
) -> None:
    """`backgrounds` holds the draws of each account."""
    people = [[twins.twins(one, additions, random) for one in draws] for draws in backgrounds]
    hold = model.thresholds.hold_days
    courses = [[twins.follow(made, model.score, hold) for made in draws] for draws in people]
    usual = np.array([[c["nothing"].mean_risk for c in draws] for draws in courses])
    for name in courses[0][0]:
        level = np.array([[c[name].level for c in draws] for draws in courses])
        risk = np.array([[c[name].mean_risk for c in draws] for draws in courses])
        alerted = interval((level >= model.thresholds.open).mean(1))
        print(f"  {name:10} alerted {alerted}, mean risk moved {interval(risk - usual, digits=3)}")

    day = twins.ONSET + twins.DEADLINE_DAYS - 1
    windows = [[made["symptoms"].windows([day]) for made in draws[:5]] for draws in people]
    falls = np.array(
        [[twins.falls(w, model.explain(w)[0], model.score, random) for w in ws] for ws in windows]
    ).mean(1)
    top, chance = (interval(column, digits=3) for column in falls.T)
    print(f"  risk falls by {top} without the top three days, {chance} without three at random")


def history(model: Model, account: Account) -> Scores:
    return model.score(account.timeline.windows(range(account.timeline.days.max() + 1)))


def auroc(rows: Table) -> float:
    return float(roc_auc_score(*rows.T)) if len(set(rows[:, 0])) == 2 else np.nan


def report_cohort(model: Model, accounts: Sequence[Account]) -> None:
    last = model.score(join([one.timeline.windows([one.timeline.days.max()]) for one in accounts]))
    labels = [one.label for one in accounts]
    print(f"  {sum(map(bool, labels))} cases, {labels.count(0)} controls; last day's states:")
    print(f"  {dict(Counter(map(str, last.states)))}")
    for name, score in zip(("risk", *model.columns), [last.risk, *last.detectors.T], strict=True):
        if np.isfinite(score).all():
            print(f"  AUROC of {name}: {interval(np.array([labels, score], float).T, auroc)}")

    for label, group in enumerate(("controls", "cases")):
        events: Counter[str] = Counter({"elevated": 0, "high": 0, "urgent posts": 0})
        watched = scored = 0
        for account in (one for one in accounts if one.label == label):
            scores, episode = history(model, account), Episode()
            for day, state in enumerate(scores.states):
                risk, spoke = float(scores.risk[day]), bool(scores.spoke[day])
                episode, turn = step(episode, day, state, risk, spoke, model.thresholds)
                events[episode.severity] += turn in (Turn.OPENED, Turn.ESCALATED)
            events["urgent posts"] += int(account.timeline.rows.urgent.sum())
            watched += len(scores.states)
            scored += scores.states.count(State.SCORED)
        years = watched / 365.25
        print(f"  {group}: {years:.2f} person-years, {scored / watched:.0%} of the days scored")
        for name, count in events.items():
            low, high = np.nan_to_num(chi2.ppf([0.025, 0.975], [2 * count, 2 * count + 2]) / 2)
            rate = f"{count / years:.2f} ({low / years:.2f} to {high / years:.2f})"
            print(f"    {name}: {count}, or {rate} a person-year")


class Prepared:
    """A reader whose answer is ready, so that only the work around it is timed."""

    def __init__(self, model: Model, texts: Sequence[str]) -> None:
        self.id, self.width = model.reader.id, model.reader.width
        self._readings = model.reader.read(texts)

    def read(self, texts: Sequence[str]) -> Readings:
        return self._readings


def cpu_seconds(work: Callable[[], object]) -> float:
    starts = []
    for _ in range(8):
        starts.append(time.process_time())
        work()
    return float(np.median(np.diff(starts)))


def report_speed(model: Model, accounts: Sequence[Account], texts: Sequence[str]) -> None:
    posts = [Post("a", "p", datetime.fromtimestamp(0, UTC), text) for text in texts]
    tallier, seconds = Tallier(Prepared(model, texts), Lexicons()), np.zeros(len(texts), np.int32)
    each = cpu_seconds(lambda: tallier.read(posts, seconds)) / len(posts)
    print(f"  tallying, encoder aside, with no `lang`: {each * 1e6:.1f} us a post")
    one = [account.timeline.windows([27]) for account in accounts]
    many = join(one * 20)
    print(f"  one window: {cpu_seconds(lambda: model.score(one[0])) * 1e3:.2f} ms")
    each = cpu_seconds(lambda: model.score(many)) / len(many)
    print(f"  {len(many)} windows that share no day: {each * 1e3:.3f} ms each")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of research data")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    model = Model.load(options.model, "cpu")
    print(f"Model {model.id}, {model.thresholds}")
    accounts = read_accounts(options.data / "cohort", model.read, lambda name: True)
    held_out = [one for one in accounts if corpus.is_held_out(one.name)]
    controls = [one.timeline for one in held_out if one.label == 0 and one.is_background]
    paces = [round(one.has("read").sum() / (one.days.max() + 1), 1) for one in controls]
    print(f"{len(controls)} held-out controls; own posts a day: {sorted(map(float, paces))}")

    ours = [one for one in written() if one.split == "test"]
    real = [one for one in corpus.labelled(options.data) if one.split == "test"]
    real = [one for one in real if one.source != "cohort"]
    # The real sets hold hardly any holiday or dialect posts.
    real += [one for one in ours if one.kind in ("holiday", "dialect")]
    random = np.random.default_rng(0)
    own_pace = [[twins.looped(one, twins.DAYS, random) for _ in range(DRAWS)] for one in controls]
    slow = [[twins.paced(one, twins.DAYS, 1, random) for _ in range(DRAWS)] for one in controls]
    for name, sentences in (("real", real), ("model-written", ours)):
        additions = read_additions(sentences, model.read)
        for pace, backgrounds in (("their own pace", own_pace), ("one post a day", slow)):
            print(f"Twins with {name} sentences, at {pace}")
            report_twins(model, backgrounds, additions, random)

    for name, group in (("Held-out half", held_out), ("Whole cohort", accounts)):
        print(name)
        report_cohort(model, group)
    print("CPU time")
    report_speed(model, accounts, [one.text for one in ours])


if __name__ == "__main__":
    main()
