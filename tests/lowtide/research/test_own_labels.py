import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import lowtide as api
from detectors.fitting.tuning import heads
from detectors.model import Model
from lowtide.research.building import build_heads
from lowtide.research.labelled import read_moods, read_sentences
from lowtide.settings import Settings
from tests.support.cohorts import invented, write_cohort
from tests.support.people import EVERYDAY, STATEMENT

MOODS = "".join(f"secret {n},{'joy' if n % 2 else 'anger'}\n" for n in range(10))


def saved(folder, text):
    (folder / "sheet.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "sheet.csv"


def test_refitted_heads_learn_a_communitys_own_phrase_and_change_nothing_else(
    model, tmp_path, monkeypatch
):
    monkeypatch.setattr(heads, "_ANCHORS", 200)
    rows = [(f"On owl duty again {n} nights running", 1) for n in range(30)]
    rows += [(f"{text} Day {n}.", 0) for text in EVERYDAY for n in range(3)]
    pd.DataFrame(rows, columns=["Sentence", "PHQ 3"]).to_csv(tmp_path / "own.csv", sep=";")
    measured = build_heads(tmp_path / "own.csv", tmp_path / "mine", None, Settings(), 0)
    assert ("sleep" in measured[0].measure, measured[0].after) == (True, 1)

    mine = Model.load(tmp_path / "mine", "cpu").reader
    texts = ["Back on owl duty, nights running", EVERYDAY[0], STATEMENT]
    before, after = (reader.read(texts).symptoms[:, 2] for reader in (model.reader, mine))
    assert after[0] > max(before[0], 0.5) > after[1]
    changed = (mine.weights.head_weight != model.reader.weights.head_weight).any(1)
    assert changed.sum() == 1
    assert torch.equal(mine.weights.head_bias[~changed], model.reader.weights.head_bias[~changed])

    cohort = write_cohort(tmp_path, *invented(4, days=4))
    api.train("phq9", *cohort, out=tmp_path / "model", reader=tmp_path / "mine", folds=0)
    assert Model.load(tmp_path / "model", "cpu").reader.id == mine.id


def test_a_sheet_is_read_as_people_save_it(tmp_path):
    rows = "".join(f"{n};text {n};{('No', 'YES')[n % 2]};{n % 2}.0\r\n" for n in range(10))
    sheet = f"\ufeffOur labels\r\n\r\nid;Text;Self-harm;Related\r\n{rows}"
    sheet += "9;text 9;yes;1\r\n;last;1\r\n;to do"
    read = read_sentences(saved(tmp_path, sheet))
    assert read["symptoms"][:, -1].tolist() == [0, 1] * 5 + [1]
    np.testing.assert_array_equal(read["related"][:, 0], [0, 1] * 5 + [np.nan])
    assert np.isnan(read["urgent"]).all()


@pytest.mark.parametrize(
    ("task", "sheet", "message"),
    [
        ("emotion", MOODS, "column called text"),
        ("emotion", "text,label\n", "no rows"),
        ("emotion", f"text,label\n{MOODS}secret,jyo\n", "line 12: fewer than 5"),
        ("emotion", f"text,label\n{MOODS}secret,\n,joy\n", "12: label is missing\n.*13: text"),
        ("emotion", f"text,label\n{MOODS}secret,joy,joy\n", "line 12: the row has 3 cells"),
        ("emotion", f"text,label,emotion\n{MOODS}", "two columns that mean label"),
        ("emotion", f"text,label\n{MOODS}".encode("utf-16"), "UTF-16"),
        ("emotion", "text,label\nsecret,joy\n", "1 different labels"),
        ("targeted", f"text,label\n{MOODS}", "column called target"),
        (None, f"text,label\n{MOODS}", "one or more of these columns"),
        (None, "text,sleep,apetite\nsecret,1,1\n", "Column 3 .* looks like appetite"),
        (None, f"text,sleep\n{MOODS}", "line 2: sleep must be"),
        (None, "text,sleep\nsecret,1\nsecrets,\n", "1 sentences marked 1 and 0 marked 0"),
    ],
)
def test_a_faulty_sheet_is_refused_without_quoting_it(task, sheet, message, tmp_path):
    path = saved(tmp_path, sheet)
    with pytest.raises(api.LowtideError, match=message) as error:
        read_moods(path, task) if task else read_sentences(path)
    assert "secret" not in str(error.value).replace(str(path), "")


@settings(max_examples=50)
@given(st.binary(max_size=60))
def test_any_bytes_after_good_rows_are_read_or_refused(tmp_path, tail):
    try:
        read = read_moods(saved(tmp_path, f"text,label\n{MOODS}".encode() + tail), "emotion")
    except api.LowtideError as error:
        assert "line" in str(error)
    else:
        assert read.labels[:10].tolist() == [0, 1] * 5
