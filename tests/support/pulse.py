"""A PulseAudio server of the test's own, whose null sinks are real, paced microphones."""

import os
import shutil
import subprocess
import time

import pytest

ASOUNDRC = """
pcm.mic0 { type pulse; device mic0.monitor; hint { show on } }
pcm.mic1 { type pulse; device mic1.monitor; hint { show on } }
"""


class Pulse:
    def __init__(self, folder):
        if not shutil.which("pulseaudio"):
            pytest.skip("PulseAudio is not installed")
        (folder / ".config/pulse").mkdir(parents=True)
        (folder / ".config/pulse/daemon.conf").write_text("rescue-streams = no\n")
        (folder / ".asoundrc").write_text(ASOUNDRC)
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

    def plug(self, name):
        options = f"sink_name={name} rate=16000 channels=1 format=s16le norewinds=1"
        self._modules[name] = self._run("pactl", "load-module", "module-null-sink", *options.split()).stdout.strip()

    def unplug(self, name):
        self._run("pactl", "unload-module", self._modules.pop(name))

    def make_default(self, name):
        self._run("pactl", "set-default-sink", name)
        self._run("pactl", "set-default-source", f"{name}.monitor")

    def speak(self, name, path):
        self._run("paplay", "-d", name, path)

    def close(self):
        self.server.kill()
        self.server.wait()

    def _run(self, *command, check=True):
        return subprocess.run(command, env=os.environ | self.env, capture_output=True, check=check, timeout=120)
