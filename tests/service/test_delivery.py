"""The delivery check must not reorder published messages."""

import asyncio

import aiomqtt
import pytest

from svr_online.config.site import Mqtt
from svr_online.service.mqtt import delivery_check
from svr_online.service.mqtt.broker import BrokerConnection
from svr_online.service.mqtt.connector import Connector
from svr_online.service.mqtt.handler import Message
from tests.support.broker import Broker, needs_mosquitto

TOPIC = "svr-online/house/forecast"
PAYLOADS = [str(number) for number in range(20)]

pytestmark = needs_mosquitto


@pytest.fixture(autouse=True)
def _slow_link(monkeypatch):
    """The daemon's own connection is slow, and the second one that the check opens is not."""
    publish = aiomqtt.Client.publish

    async def publish_with_delay(client, *arguments, **options):
        await publish(client, *arguments, **options)
        await asyncio.sleep(0.02 if client.identifier == "daemon" else 0)

    monkeypatch.setattr(aiomqtt.Client, "publish", publish_with_delay)
    monkeypatch.setattr(delivery_check, "BATCH_SECONDS", 0.01)
    monkeypatch.setattr(delivery_check, "RECHECK_SECONDS", 0)


async def poll_until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("is_during_check", [False, True])
def test_a_backlog_arrives_once_and_in_order(tmp_path, is_during_check):
    async def publish_backlog(port, listener):
        connection = BrokerConnection(Connector(Mqtt(host="127.0.0.1", port=port)), "daemon")
        check, stopping, backlog = delivery_check.DeliveryCheck(connection), asyncio.Event(), PAYLOADS[1:]
        original_on_message = check.on_message

        def publish_all(payloads):
            while payloads:
                connection.publish(Message(TOPIC, payloads.pop(0), retain=True))

        def on_message(topic, *arguments):
            if is_during_check and topic == TOPIC:
                publish_all(backlog)
            return original_on_message(topic, *arguments)

        check.on_message = on_message
        connection.handlers.append(check)
        publish_all(PAYLOADS[:1])
        connection_task = asyncio.create_task(connection.run(stopping))
        await poll_until(lambda: listener.get_payloads(TOPIC))
        if not is_during_check:
            publish_all(backlog)
        await poll_until(lambda: set(listener.get_payloads(TOPIC)) == set(PAYLOADS))
        stopping.set()
        await connection_task

    with Broker(tmp_path) as broker:
        listener = broker.create_client()
        asyncio.run(publish_backlog(broker.port, listener))
        assert listener.get_payloads(TOPIC) == PAYLOADS
