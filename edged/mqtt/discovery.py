"""Home Assistant's discovery messages. Names go only in plain fields, never in a template."""

import hashlib
import re

import msgspec

from edged import __version__
from edged.mqtt.topics import Topics, check_prefix

_MAX_STATE_CHARACTERS = 255
_DIAGNOSTICS = {
    "latency": ("Latency p99", "latency_ms.p99", {"unit_of_measurement": "ms", "state_class": "measurement"}),
    "dropped": ("Dropped audio", "dropped_s", {"unit_of_measurement": "s", "state_class": "total_increasing"}),
    "streams": ("Open streams", "streams", {"state_class": "measurement"}),
    "enrolled": ("Enrolled speakers", "enrolled", {"state_class": "measurement"}),
}

Message = tuple[str, bytes]


class Discovery:
    """A device for the daemon, with a sensor for each stream."""

    def __init__(self, prefix: str, topics: Topics) -> None:
        self._prefix, self._topics = check_prefix(prefix), topics
        self._node = f"edged_{_identifier(topics.name, topics.status)}"
        self.birth_topic = f"{prefix}/status"

    def of_daemon(self) -> list[Message]:
        return [
            self._sensor(
                key,
                name=name,
                state_topic=self._topics.stats,
                value_template=f"{{{{ value_json.{field} }}}}",
                entity_category="diagnostic",
                **extra,
            )
            for key, (name, field, extra) in _DIAGNOSTICS.items()
        ]

    def of_stream(self, stream: str) -> Message:
        topic = self._topics.of_stream("speaker", stream)
        hearing = "{{ 'offline' if value_json.state in ['deaf', 'closed'] else 'online' }}"
        return self._sensor(
            f"speaker_{_identifier(stream, stream)}",
            name=f"{stream} speaker",
            icon="mdi:account-voice",
            state_topic=topic,
            value_template=f"{{{{ (value_json.speaker or value_json.state)[:{_MAX_STATE_CHARACTERS}] }}}}",
            json_attributes_topic=topic,
            availability=[{"topic": self._topics.status}, {"topic": topic, "value_template": hearing}],
            availability_mode="all",
        )

    def _sensor(self, key: str, **fields: object) -> Message:
        common = {
            "unique_id": f"{self._node}_{key}",
            "availability": [{"topic": self._topics.status}],
            "device": {"identifiers": [self._node], "name": f"edged {self._topics.name}", "sw_version": __version__},
            "origin": {"name": "edged", "sw_version": __version__},
        }
        return f"{self._prefix}/sensor/{self._node}/{key}/config", msgspec.json.encode(common | fields)


def _identifier(name: str, unique: str) -> str:
    """In the few characters that a discovery topic allows. The hash keeps apart names that they would merge."""
    return f"{re.sub(r'[^a-zA-Z0-9]+', '_', name)[:32]}_{hashlib.sha256(unique.encode()).hexdigest()[:10]}"
