import csv
import gzip
import json
import re
from collections import Counter

import pytest

from detectors.fitting import corpus
from detectors.records.errors import LowtideError
from detectors.records.readings import SYMPTOMS


def write_source(data, source, rows):
    path = data / corpus.SOURCES[source]
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))


def write_labels(folder, source, rows):
    lines = [f"{corpus.digest(text)}\t{label}\n" for text, label in rows]
    (folder / f"{source}.tsv").write_text("hash\tsplit\tkind\tsymptoms\n" + "".join(lines))


def texts(data, source):
    return [sentence.text for sentence in corpus.sentences(data, source)]


def test_forum_posts_are_cut_and_their_swapped_words_restored(tmp_path):
    post = "The kiln ran Tired hot.It smelt Hyperactive behavior toast!  My Chest Pain is 2.5 days"
    write_source(tmp_path, "cssrs", [{"user": "potter", "text": post}])
    assert texts(tmp_path, "cssrs") == [
        "The kiln ran very hot.",
        "It smelt like toast!",
        "My hurt is 2.5 days",
    ]


def test_tweets_stay_whole_and_reposts_and_held_out_accounts_are_left_out(tmp_path):
    # SHA-256 of "a" starts with 0xca, and of "e" with 0x3f.
    rows = [
        {"account": "a", "text": "Tired.\nTea &amp; toast.", "repost": False},
        {"account": "a", "text": "borrowed words", "repost": True},
        {"account": "e", "text": "kept for measuring", "repost": False},
    ]
    write_source(tmp_path, "cohort", rows)
    assert texts(tmp_path, "cohort") == ["Tired. Tea & toast."]


def test_only_the_train_split_of_a_source_is_read(tmp_path):
    rows = [{"split": split, "text": f"from {split}"} for split in ("train", "val", "test")]
    write_source(tmp_path, "emotion", rows)
    assert texts(tmp_path, "emotion") == ["from train"]


def test_a_writer_stays_in_one_split(tmp_path):
    rows = [{"user": f"u{n}", "text": f"u{n} one. u{n} two."} for n in range(1000)]
    write_source(tmp_path, "cssrs", rows)
    pairs = {(s.text.split()[0], s.split) for s in corpus.sentences(tmp_path, "cssrs")}
    assert len(pairs) == 1000
    sizes = Counter(split for _, split in pairs)
    assert dict(sizes) == pytest.approx({"train": 700, "val": 100, "test": 200}, abs=40)


def test_labels_join_each_sentence_once(tmp_path):
    said = ["no rest and no spark", "the ferry is late", "no rest and no spark", "unlabelled"]
    write_source(tmp_path, "sad", [{"text": text} for text in said])
    write_labels(
        tmp_path, "sad", [(said[0], "val\town\tsleep,energy"), (said[1], "test\tstress\t")]
    )
    assert corpus.labelled(tmp_path, tmp_path) == [
        corpus.Labelled(said[0], "sad", "val", "own", ("sleep", "energy")),
        corpus.Labelled(said[1], "sad", "test", "stress", ()),
    ]


def test_missing_data_is_refused(tmp_path):
    write_labels(tmp_path, "sad", [("the ferry is late", "train\tstress\t")])
    with pytest.raises(LowtideError, match="is missing"):
        corpus.labelled(tmp_path, tmp_path)
    write_source(tmp_path, "sad", [{"text": "another release"}])
    with pytest.raises(LowtideError, match="lacks 1 of the 1"):
        corpus.labelled(tmp_path, tmp_path)


@pytest.mark.parametrize("source", corpus.SOURCES)
def test_the_stored_labels_follow_the_scheme_and_hold_no_text(source):
    scheme = (corpus.LABELS.parent / "sentences" / "README.md").read_text()
    kinds = set(re.findall(r"^\| `(\w+)`", scheme, re.MULTILINE)) - set(SYMPTOMS)
    lines = (corpus.LABELS / f"{source}.tsv").read_text().splitlines()
    rows = list(csv.reader(lines[1:], delimiter="\t"))
    assert len({row[0] for row in rows}) == len(rows) > 0
    for key, split, kind, symptoms in rows:
        assert re.fullmatch("[0-9a-f]{16}", key)
        assert split in {"train", "val", "test"}
        assert kind in kinds
        assert set(symptoms.split(",")) <= {"", *SYMPTOMS}
