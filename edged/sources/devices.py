"""Finds input devices through PortAudio, by name."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from edged.errors import EdgedError


class Device(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    channels: int
    rate_hz: int
    default: bool


def portaudio() -> Any:
    """The sounddevice module. Importing it loads PortAudio and probes every device, so only microphones do."""
    try:
        import sounddevice
    except OSError as error:
        raise EdgedError("PortAudio is not installed; install it (`apt install libportaudio2`)") from error
    except Exception as error:  # its own error type is lost with the import
        raise EdgedError(f"PortAudio cannot start: {error}") from error
    return sounddevice


def input_devices() -> list[Device]:
    default = portaudio().default.device[0]
    return [
        Device(d["index"], d["name"], d["max_input_channels"], round(d["default_samplerate"]), d["index"] == default)
        for d in portaudio().query_devices()
        if d["max_input_channels"]
    ]


def find_device(wanted: str) -> Device:
    """The device with this name, else the only one whose name contains it. An empty name means the default."""
    devices = input_devices()
    if wanted:
        matches = [d for d in devices if d.name == wanted] or [d for d in devices if wanted.lower() in d.name.lower()]
    else:
        matches = [device for device in devices if device.default]
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(device.name) for device in matches or devices)
    if matches:
        raise EdgedError(f"several microphones match {wanted!r}; choose one of {names}")
    missing = f"no microphone matches {wanted!r}" if wanted else "there is no default microphone"
    raise EdgedError(
        f"{missing}; {permission_fix() or (f'use mic:NAME with one of {names}' if devices else NO_DEVICES)}"
    )


NO_DEVICES = "plug one in, and stop any program that holds it"


def permission_fix() -> str | None:
    """PortAudio leaves out the devices that it may not open, without saying so."""
    if any(not os.access(node, os.R_OK | os.W_OK) for node in Path("/dev/snd").glob("pcm*c")):
        return "this user may not open the sound cards: run `sudo usermod -aG audio $USER` and log in again"
    return None


def rescan() -> None:
    """Looks for devices again, which kills every open stream. sounddevice offers only these private calls for it."""
    portaudio()._terminate()
    portaudio()._initialize()
