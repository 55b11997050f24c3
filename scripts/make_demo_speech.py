"""Synthesises the demo's speech into edged/demo/speech/.

Piper is GPL and brings a second onnxruntime, so run this from an environment of its own, with `flite` on the path:

    python3 -m venv /tmp/piper && /tmp/piper/bin/pip install piper-tts huggingface_hub av soxr
    /tmp/piper/bin/python scripts/make_demo_speech.py

Piper samples its voices at random, so each run gives slightly different audio.
"""

import functools
import json
import subprocess
import tempfile
import wave
from pathlib import Path

import av
import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

OUT = Path(__file__).parent.parent / "edged/demo/speech"
RATE_HZ = 16_000
PIPER_VOICES = {
    "cori": "en/en_GB/cori/high/en_GB-cori-high",
    "john": "en/en_US/john/medium/en_US-john-medium",
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
}
STRANGER = "rms"  # a voice of CMU Flite
ENROLMENT = (
    "Please remember my voice, so that you know me the next time I speak. "
    "The quick ferry crossed the harbour just before the evening storm. "
    "We bought fresh bread, six yellow pears and a jug of cold milk. "
    "Would you rather walk through the village, or take the early train?"
)
# Who speaks, what they say, and the pause before it in seconds.
CONVERSATION = [
    ("cori", "Good morning. Has anybody seen the keys to the workshop?", 0.8),
    ("john", "I left them on the shelf, right next to the blue toolbox.", 0.9),
    ("ljspeech", "They are not there now, and I looked behind it as well.", 0.9),
    (STRANGER, "Excuse me, I have a parcel here that somebody needs to sign for.", 1.0),
    ("cori", "Thank you, just put it down on the table by the window.", 0.9),
    ("john", "That must be the new microphone we ordered last week.", 0.0),
    ("ljspeech", "And look, the keys were lying under the table all along.", 0.9),
]


@functools.cache
def piper_voice(name: str) -> PiperVoice:
    model, config = (hf_hub_download("rhasspy/piper-voices", PIPER_VOICES[name] + s) for s in (".onnx", ".onnx.json"))
    return PiperVoice.load(model, config)


def speak(voice: str, text: str) -> np.ndarray:
    """Trimmed, at a speaking level."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        if voice == STRANGER:
            subprocess.run(["flite", "-voice", voice, "-t", text, "-o", file.name], check=True)
        else:
            with wave.open(file.name, "wb") as writer:
                piper_voice(voice).synthesize_wav(text, writer)
        with wave.open(file.name) as reader:
            samples = np.frombuffer(reader.readframes(reader.getnframes()), "<i2").astype(np.float32)
            audio = soxr.resample(samples, reader.getframerate(), RATE_HZ)
    loud = np.flatnonzero(np.abs(audio) > 0.02 * np.abs(audio).max())
    audio = audio[loud[0] : loud[-1]]
    return audio * (0.06 / audio.std())


def write(path: Path, audio: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libopus", rate=RATE_HZ, layout="mono", bit_rate=32_000)
        stream.metadata["comment"] = "Synthetic speech, made for the edged demo"
        frame = av.AudioFrame.from_ndarray(audio.astype(np.float32)[None], format="flt", layout="mono")
        frame.sample_rate = RATE_HZ
        container.mux([*stream.encode(frame), *stream.encode(None)])


def main() -> None:
    for voice in PIPER_VOICES:
        write(OUT / "enrol" / voice / "synthetic.opus", speak(voice, ENROLMENT))
    audio, turns = np.zeros(0), []
    for voice, text, pause_s in CONVERSATION:
        speech = speak(voice, text)
        audio = np.concatenate([audio, np.zeros(int(pause_s * RATE_HZ)), speech])
        start, end = (round(samples / RATE_HZ, 2) for samples in (len(audio) - len(speech), len(audio)))
        turns.append({"start": start, "end": end, "speaker": None if voice == STRANGER else voice, "text": text})
    audio = np.pad(audio, (0, RATE_HZ))
    write(OUT / "synthetic-conversation.opus", audio + np.random.default_rng(0).normal(0, 3e-4, len(audio)))
    (OUT / "truth.json").write_text(json.dumps(turns, indent=1) + "\n")


if __name__ == "__main__":
    main()
