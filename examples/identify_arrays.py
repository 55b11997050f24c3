"""Enrols people and names the turns of a meeting, with no daemon and nothing stored.

python identify_arrays.py meeting.wav alice.wav bob.wav    # 16-bit WAV files; each is named after its speaker
"""

import sys
import wave
from pathlib import Path

import numpy as np

import edged


def read(path: str) -> tuple[np.ndarray, int]:
    with wave.open(path) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return samples.reshape(-1, file.getnchannels()), file.getframerate()


meeting, *people = sys.argv[1:]
with edged.Identifier(in_memory=True) as identifier:
    for path in people:
        identifier.enrol(Path(path).stem, *read(path))
    for event in identifier.identify(*read(meeting)):
        if event.final:
            print(f"{event.start:.1f}\t{event.end:.1f}\t{event.speaker or 'unknown'}")
