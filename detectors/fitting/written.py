"""The model-written sentences of `sentences/`, with their labels."""

from pathlib import Path

from detectors.fitting.corpus import Labelled

SENTENCES = Path(__file__).parent / "sentences"


def written() -> list[Labelled]:
    """Every sentence of every split. Its `source` is the name of its writing batch."""
    found = []
    for path in sorted(SENTENCES.glob("*/*.txt")):
        for section in path.read_text(encoding="utf-8").removeprefix("## ").split("\n## "):
            heading, *lines = section.splitlines()
            kind, *symptoms = heading.replace(",", " ").split()
            found += [
                Labelled(line.strip(), path.stem, path.parent.name, kind, tuple(symptoms))
                for line in lines
                if line.strip()
            ]
    return found
