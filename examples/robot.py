"""Answers each transcribed sentence by name, and does not listen to itself while it speaks.

    transcriber | python robot.py mic espeak-ng --stdin

The transcriber prints a line for each sentence, with the times that `time.time()` gave as it began and ended:
{"text": "Bring me tea", "start": 1798873200.4, "end": 1798873202.1}
"""

import json
import subprocess
import sys

import edged

stream, *speak = sys.argv[1:]
with edged.Control() as daemon:
    for line in sys.stdin:
        sentence = json.loads(line)
        speaker = daemon.who(stream, sentence["start"], sentence["end"], clock="wall").speaker
        daemon.mute(stream)
        try:
            subprocess.run(speak, input=f"{speaker or 'Stranger'}, you said: {sentence['text']}\n", text=True)
        finally:
            daemon.unmute(stream)
