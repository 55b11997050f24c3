"""A Mosquitto of the test's own, on a free loopback port, and a client that records what it carries."""

import json
import os
import pwd
import queue
import shutil
import socket
import subprocess
import time

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from support.cli import PATIENCE_S


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Mosquitto:
    def __init__(self, folder):
        if not (program := shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")):
            pytest.skip("Mosquitto is not installed")
        self.folder, self.port, self._program = folder, free_port(), program
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._process, self._clients = None, []

    def start(self, more=""):
        """`more` may configure further listeners. Nothing persists across a restart."""
        (config := self.folder / "mosquitto.conf").write_text(
            f"user {pwd.getpwuid(os.geteuid()).pw_name}\nper_listener_settings true\nlog_dest none\n"
            f"{more}\nlistener {self.port} 127.0.0.1\nallow_anonymous true\n"
        )
        self._process = subprocess.Popen([self._program, "-c", config])
        while self._process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)):
                    return
            time.sleep(0.02)
        pytest.fail("Mosquitto did not start")

    def stop(self):
        for client in self._clients:
            client.disconnect()
        self._clients = []
        if self._process:
            self._process.kill()
            self._process.wait()

    def listener(self):
        listener = Listener(self.port)
        self._clients.append(listener.client)
        return listener


class Listener:
    def __init__(self, port):
        self.latest, self.history, self._inbox = {}, [], queue.SimpleQueue()
        self.client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self.client.on_message = lambda _client, _data, message: self._inbox.put((message.topic, message.payload))
        self.client.on_subscribe = lambda *_: self._inbox.put(None)
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        assert self._inbox.get(timeout=PATIENCE_S) is None

    def until(self, topic, payload=None, **fields):
        """Receives until the topic's latest message is this payload, or JSON with these fields."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            if (found := self.latest.get(topic)) is not None:
                if payload is not None and found == payload:
                    return found
                if payload is None and found and fields.items() <= json.loads(found).items():
                    return json.loads(found)
            try:
                self.history.append(message := self._inbox.get(timeout=max(deadline - time.monotonic(), 0)))
            except queue.Empty:
                pytest.fail(f"{topic} never had {payload or fields}; the last were {self.history[-5:]}")
            self.latest[message[0]] = message[1]
