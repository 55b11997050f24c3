"""A PulseAudio server of the test's own, whose null sinks are real, paced microphones."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ASOUNDRC = """
pcm.mic0 { type pulse; device mic0.monitor; hint { show on } }
pcm.mic1 { type pulse; device mic1.monitor; hint { show on } }
"""
STEREO = "pcm.stereo { type pulse; device stereo.monitor }"
# PulseAudio converts to any format, so a `sitecustomize` module makes PortAudio refuse what such a card would.
ONLY_48_KHZ_STEREO = """
import sys
if "edged.sources.capture" in sys.orig_argv:
    import sounddevice
    devices, stream = sounddevice.query_devices, sounddevice.RawInputStream
    def refusing(rate, block, device, channels, *rest, **options):
        if (rate, channels) != (48_000, 2):
            raise sounddevice.PortAudioError("Invalid sample rate")
        return stream(rate, block, device, channels, *rest, **options)
    sounddevice.RawInputStream = refusing
    sounddevice.query_devices = lambda *one: devices(*one) if one else [
        device | {"max_input_channels": 2} for device in devices()]
"""
# ALSA lists the first name, and opens it as the second with what follows the colon as its arguments.
CARD = """
pcm."USB Voice (hw:%(number)d,0)" { type pulse; device card%(number)d.monitor }
"""
ANY_CARD = """
pcm."USB Voice (hw" {
    @args [ CARD REST ]; @args.CARD.type string; @args.REST.type string
    type pulse; device { @func concat; strings [ "card" $CARD ".monitor" ] }
}
"""


class Pulse:
    def __init__(self, folder):
        if not shutil.which("pulseaudio"):
            pytest.skip("PulseAudio is not installed")
        (folder / ".config/pulse").mkdir(parents=True)
        (folder / ".config/pulse/daemon.conf").write_text("rescue-streams = no\n")
        self._asoundrc = folder / ".asoundrc"
        self.define()
        self.env = {
            "HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder),
            "PULSE_SERVER": f"unix:{folder}/pa.sock",
            "JACK_NO_START_SERVER": "1",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/nobus",
        }
        flags = (
            "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes --realtime=no --high-priority=no"
        )
        protocol = f"module-native-protocol-unix auth-anonymous=1 socket={folder}/pa.sock"
        self.server = subprocess.Popen(["pulseaudio", *flags.split(), "-L", protocol], env=os.environ | self.env)
        deadline = time.monotonic() + 30
        while self._run("pactl", "info", check=False).returncode:
            assert time.monotonic() < deadline, "PulseAudio did not start"
            time.sleep(0.05)
        self._modules = {}
        self.plug("dummy")
        self.make_default("dummy")

    def define(self, *devices):
        self._asoundrc.write_text(ASOUNDRC + "".join(devices))

    def plug(self, name, rate=16_000, channels=1):
        options = f"sink_name={name} rate={rate} channels={channels} format=s16le norewinds=1"
        self._modules[name] = self._run("pactl", "load-module", "module-null-sink", *options.split()).stdout.strip()

    def unplug(self, name):
        self._run("pactl", "unload-module", self._modules.pop(name))

    def make_default(self, name):
        self._run("pactl", "set-default-sink", name)
        self._run("pactl", "set-default-source", f"{name}.monitor")

    def speak(self, name, path):
        self._run("paplay", "-d", name, path)

    def start_speaking(self, name, path):
        return subprocess.Popen(["paplay", "-d", name, path], env=os.environ | self.env)

    def close(self):
        self.server.kill()
        self.server.wait()

    def _run(self, *command, check=True):
        return subprocess.run(command, env=os.environ | self.env, capture_output=True, check=check, timeout=120)


@contextlib.contextmanager
def pulse_for(edged):
    """A server with `mic0` plugged in, which the command uses."""
    with tempfile.TemporaryDirectory(prefix="pulse-") as folder, contextlib.closing(Pulse(Path(folder))) as server:
        server.plug("mic0")
        edged.env |= server.env
        yield server
