"""The table of docs/evaluation.md: every system, ablation and baseline on one cohort."""

import argparse
from pathlib import Path

import pandas as pd

import lowtide
from detectors.fitting.systems import NAMES

COSTLY = "depressionnet"

parser = argparse.ArgumentParser(prog="python -m benchmarks.systems", description=__doc__)
parser.add_argument("cohort", type=Path, help="a folder with posts.jsonl.gz and accounts.csv")
parser.add_argument("--repeats", type=int, default=3, help="of the five folds")
parser.add_argument("--shuffles", type=int, default=3, help="of the labels, five folds each")
parser.add_argument("--thorough", action="store_true", help="treat DepressionNet as the others")
parser.add_argument("--summariser", help="for DepressionNet, in place of BART")
parser.add_argument("--out", type=Path, help="keep each evaluation's folder here")
options = parser.parse_args()
systems = [name for name in NAMES if options.thorough or name != COSTLY]


def measure(name: str, **settings: object) -> pd.DataFrame:
    usual = {"systems": systems, "ablations": True, "repeats": options.repeats}
    return lowtide.evaluate(
        options.cohort / "posts.jsonl.gz",
        options.cohort / "accounts.csv",
        out=options.out and options.out / name,
        last_window=True,
        summariser=options.summariser,
        **usual | settings,
    ).metrics


def shuffled(name: str, **settings: object) -> pd.Series:
    runs = [
        measure(f"{name}-{seed}", repeats=1, shuffle_labels=True, seed=seed, **settings)["auroc"]
        for seed in range(options.shuffles)
    ]
    return sum(runs) / len(runs)


def cells(table: pd.DataFrame, key: str) -> pd.Series:
    shape = "{:z.2f} ({:z.2f} to {:z.2f})"
    return table[[key, f"{key}_low", f"{key}_high"]].apply(lambda row: shape.format(*row), axis=1)


whole, chance = measure("whole"), shuffled("shuffled")
seasonless = measure("without-season", without_season=True)
if not options.thorough:
    costly = measure(COSTLY, systems=COSTLY, repeats=1).query("kind == 'system'")
    whole = pd.concat([whole.query("kind == 'system'"), costly, whole.query("kind != 'system'")])
    chance[COSTLY] = shuffled(f"{COSTLY}-shuffled", systems=COSTLY, ablations=False)[COSTLY]
columns = {
    "AUROC": cells(whole, "auroc"),
    "Over TF-IDF": cells(whole, "auroc_over_tfidf"),
    "AUPRC": cells(whole, "auprc"),
    "AUROC without the season": cells(seasonless, "auroc"),
    "Shuffled": chance.map("{:.2f}".format),
}
print("| Detector |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
for detector, *row in pd.DataFrame(columns, whole.index).fillna("not run").itertuples():
    print(f"| `{detector}` |", " | ".join(row), "|")
