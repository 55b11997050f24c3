"""A small corpus for `edged train`, from LibriSpeech's test speakers, and a way into a run's insides."""

import csv
from collections import defaultdict

SPEAKERS, CLIPS = 6, 7
# One would break a path, one HTML and one matplotlib's mathematics.
NAMES = ["../up", '<img src=x onerror="1">', "$\\frac$", "Zoë; 李", "=SUM(A1)", "plain"]


def write_manifest(path, rows, header=("path", "speaker", "session", "condition")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_small_corpus(corpora, folder):
    """`train.csv` has seven clips of six speakers. `test.csv` has five more of each, and 23 strangers."""
    clips = defaultdict(list)
    with (corpora / "eval/librispeech/manifest.csv").open() as file:
        for row in csv.DictReader(file):
            if row["role"] == "test":
                clips[row["speaker"]].append(corpora / "eval/librispeech" / row["path"])
    named = dict(zip([*NAMES, *list(clips)[SPEAKERS:]], clips.values(), strict=True))
    write_manifest(folder / "train.csv", [(path, name) for name in NAMES for path in named[name][:CLIPS]])
    write_manifest(folder / "test.csv", [(path, name) for name in named for path in named[name][CLIPS : CLIPS + 5]])
    return folder
