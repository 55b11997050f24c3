"""Plays recordings to a daemon as telephone lines: 8 kHz, all lines in one message every 100 ms.

edged run --source zmq:ipc:///tmp/lines.sock --max-streams 500
python send_lines.py ipc:///tmp/lines.sock 500 call1.raw call2.raw    # 8 kHz mono s16le
"""

import sys
import time

import numpy as np

import edged

RATE_HZ, PACKET_S = 8_000, 0.1

endpoint, count, *paths = sys.argv[1:]
calls = [np.fromfile(path, "<i2") for path in paths]
length, packet = max(map(len, calls)), round(RATE_HZ * PACKET_S)
recordings = np.stack([np.pad(call, (0, length - len(call))) for call in calls], axis=1)
lines = [f"line{number}" for number in range(int(count))]
played_on = np.arange(len(lines)) % len(calls)

with edged.Sender(endpoint, rate=RATE_HZ) as sender:  # which ends the lines as it closes
    began = time.monotonic()
    for start in range(0, length, packet):
        time.sleep(max(began + start / RATE_HZ - time.monotonic(), 0))
        sender.send_many(lines, recordings[start : start + packet, played_on])
