"""The table of docs/evaluation.md: every system, ablation and baseline on one cohort."""

import argparse
from pathlib import Path

import pandas as pd

import lowtide

parser = argparse.ArgumentParser(prog="python -m benchmarks.systems", description=__doc__)
parser.add_argument("cohort", type=Path, help="a folder with posts.jsonl.gz and accounts.csv")
parser.add_argument("--system", action="append", help="only this one; by default all")
parser.add_argument("--repeats", type=int, default=3, help="of the five folds")
parser.add_argument("--shuffles", type=int, default=3, help="of the labels, five folds each")
parser.add_argument("--summariser", help="for DepressionNet, in place of BART")
parser.add_argument("--reader", help="a model folder whose reader to use, in place of the bundled")
parser.add_argument("--out", type=Path, help="keep each evaluation's folder here")
options = parser.parse_args()


def measure(name: str, **settings: object) -> pd.DataFrame:
    return lowtide.evaluate(
        options.cohort / "posts.jsonl.gz",
        options.cohort / "accounts.csv",
        out=options.out and options.out / name,
        systems=options.system or "all",
        ablations=True,
        last_window=True,
        summariser=options.summariser,
        reader=options.reader,
        **settings,
    ).metrics


def cells(table: pd.DataFrame, key: str) -> pd.Series:
    shape = "{:z.2f} ({:z.2f} to {:z.2f})"
    return table[[key, f"{key}_low", f"{key}_high"]].apply(lambda row: shape.format(*row), axis=1)


whole = measure("whole", repeats=options.repeats)
seasonless = measure("without-season", repeats=options.repeats, without_season=True)
shuffled = [
    measure(f"shuffled-{seed}", repeats=1, shuffle_labels=True, seed=seed)["auroc"]
    for seed in range(options.shuffles)
]
columns = {
    "AUROC": cells(whole, "auroc"),
    "Over TF-IDF": cells(whole, "auroc_over_tfidf"),
    "AUPRC": cells(whole, "auprc"),
    "AUROC without the season": cells(seasonless, "auroc"),
    "Shuffled": (sum(shuffled) / len(shuffled)).map("{:.2f}".format),
}
print("| Detector |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
for detector, *row in pd.DataFrame(columns).itertuples():
    print(f"| `{detector}` |", " | ".join(row), "|")
