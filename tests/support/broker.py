"""A real broker on a free loopback port: Mosquitto where it is installed, otherwise amqtt."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import paho.mqtt.client as paho
import pytest
from paho.mqtt.properties import VariableByteIntegers

from tests.support.ports import find_free_port, is_listening, wait_until

MOSQUITTO_PATH = shutil.which("mosquitto", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))

needs_mosquitto = pytest.mark.skipif(not MOSQUITTO_PATH, reason="Mosquitto is not installed")


class Broker:
    """A context manager that runs the broker. `settings` are extra lines for Mosquitto's configuration."""

    def __init__(self, directory, settings="allow_anonymous true", *, mosquitto=MOSQUITTO_PATH):
        self.port = find_free_port()
        self._process = None
        self._clients = []
        config_path = directory / f"broker-{self.port}.conf"
        if mosquitto:
            config_path.write_text(f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{settings}\n")
        else:
            listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{self.port}"}}
            plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
            config_path.write_text(json.dumps({"listeners": listeners, "plugins": plugins}))
        self._command = [mosquitto or Path(sys.executable).with_name("amqtt"), "-c", config_path]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def stop(self):
        while self._clients:
            self._clients.pop().close()
        self._process.kill()
        self._process.wait()

    def reload_config(self):
        """Make Mosquitto reload its access list."""
        self._process.send_signal(signal.SIGHUP)

    def get_retained_topics(self):
        """Return the set of topics that have a retained message."""
        client = self.create_client("#")
        client.publish("end", "")
        wait_until(lambda: client.get_payloads("end"))
        return {message.topic for message in client.messages if message.retain}

    def create_client(self, topic_filter="svr-online/#"):
        """Return a client subscribed to `topic_filter`. It is closed when the broker stops."""
        self._clients.append(RecordingClient(self.port, topic_filter))
        return self._clients[-1]


def encode_publish(topic, payload):
    """Return an MQTT 3.1.1 PUBLISH packet with QoS 0."""
    body = len(topic.encode()).to_bytes(2) + topic.encode() + payload.encode()
    return b"\x30" + VariableByteIntegers.encode(len(body)) + body


def open_raw_connection(port):
    """Return a connected socket, which can send packets far faster than a client library."""
    connection = socket.create_connection(("127.0.0.1", port))
    connection.sendall(b"\x10\x0c\0\4MQTT\4\2\0\0\0\0")  # a clean session, with no keep-alive or id
    assert connection.recv(4) == b"\x20\2\0\0"
    return connection


class RecordingClient:
    """An MQTT client that publishes test messages, and records those it receives in `messages`."""

    def __init__(self, port, topic_filter):
        self.messages = []
        subscribed = threading.Event()
        self._paho = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self._paho.on_message = lambda _, __, message: self.messages.append(message)
        self._paho.on_connect = lambda client, *_: client.subscribe(topic_filter)
        self._paho.on_subscribe = lambda *_: subscribed.set()
        self._paho.connect("127.0.0.1", port)
        self._paho.loop_start()
        assert subscribed.wait(30)

    def publish(self, topic, payload, *, retain=False, wait=False):
        text = json.dumps(payload) if isinstance(payload, dict | list) else payload
        message_info = self._paho.publish(topic, text, qos=1, retain=retain)
        if wait or retain:
            message_info.wait_for_publish(30)

    def set_first_message_callback(self, callback):
        def record_message(_, __, message):
            self.messages.append(message)
            if len(self.messages) == 1:
                callback()

        self._paho.on_message = record_message

    def get_payloads(self, topic_suffix):
        """Return the decoded payloads received on topics that end with `topic_suffix`, oldest first."""
        return [
            message.payload.decode()
            for message in list(self.messages)
            if message.topic.endswith(topic_suffix)
        ]

    def get_json_payloads(self, topic_suffix):
        return [json.loads(text) for text in self.get_payloads(topic_suffix)]

    def close(self):
        self._paho.disconnect()
        self._paho.loop_stop()
