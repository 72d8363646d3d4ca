import re
from pathlib import Path

from tests.support.cohorts import invented, write_cohort


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[3] / "docs/python.md").read_text()
    write_cohort(tmp_path, *invented(6, days=6))
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("tfidf_logistic", "intercept", "p05"))
