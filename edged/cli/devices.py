"""`edged devices`."""

import json

from edged.cli.console import printable
from edged.cli.options import JsonOption
from edged.sources.devices import NO_DEVICES, input_devices, unavailable


def devices(as_json: JsonOption = False) -> None:
    """List the microphones."""
    found = input_devices()
    if as_json:
        fields = ("name", "rate_hz", "channels", "default")
        print(json.dumps([{"source": f"mic:{d.name}"} | {field: getattr(d, field) for field in fields} for d in found]))
        return
    if not found:
        raise unavailable("there is no microphone", NO_DEVICES)
    for device in found:
        default = "\tdefault" if device.default else ""
        print(f"mic:{printable(device.name)}\t{device.rate_hz} Hz\t{device.channels} channel(s){default}")
