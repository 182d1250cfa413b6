"""Creating MQTT clients from the settings, and describing their connection errors."""

import asyncio
import logging
import re
import socket
import ssl
from collections.abc import Callable

import aiomqtt
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from svr_online.config.site import Mqtt
from svr_online.errors import UserError

KEEP_ALIVE_SECONDS = 30
SESSION_SECONDS = 7 * 86400

type Receiver = Callable[[str, bytes, bool], None]
"""A callback with the parameters (topic, payload, retained)."""

_NULL_LOGGER = logging.Logger("mqtt", logging.CRITICAL)  # relevant errors are raised as exceptions


class Connector:
    """A client factory. It loads the password and certificates once, so that errors appear at startup."""

    def __init__(self, settings: Mqtt) -> None:
        self.settings = settings
        self.address = "{}:{}".format(*settings.address)
        self._password = settings.read_password()
        self._tls = _create_tls_context(settings)

    def create_client(
        self,
        identifier: str | None = None,
        receive: Receiver | None = None,
        will: aiomqtt.Will | None = None,
        *,
        keep_session: bool = False,
        version: str | None = None,
    ) -> aiomqtt.Client:
        """Return a client for a single connection: a reused client hides a refused login."""
        is_version_5 = (version or self.settings.version) == "5"
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval = SESSION_SECONDS if keep_session else 0
        return aiomqtt.Client(
            *self.settings.address,
            username=self.settings.username,
            password=self._password,
            identifier=identifier,
            tls_context=self._tls,
            will=will,
            keepalive=KEEP_ALIVE_SECONDS,
            protocol=aiomqtt.ProtocolVersion.V5 if is_version_5 else aiomqtt.ProtocolVersion.V311,
            clean_session=None if is_version_5 else not keep_session,
            clean_start=not keep_session if is_version_5 else 3,  # 3 is the only value that 3.1.1 allows
            properties=properties if is_version_5 else None,
            queue_type=_create_queue_type(receive) if receive else None,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
            logger=_NULL_LOGGER,
        )

    def format_error(self, error: BaseException) -> str:
        return f"No connection to the broker at {self.address}. {_format_cause(error)}"


def _format_cause(error: BaseException) -> str:
    """Return the cause of `error` and the settings to check, as a message for growers."""
    if isinstance(error, MqttConnectError):
        if re.search("authori|password", str(error), re.IGNORECASE):
            return "It refused the login: check mqtt.username and the password."
        if "protocol version" in str(error).lower():
            return "It does not speak this version of MQTT: check mqtt.version."
        return "It turned this service away: check mqtt.client_id, and the broker's log."
    # aiomqtt raises `MqttError` while it handles the underlying `OSError`.
    match error if isinstance(error, ValueError) else error.__cause__ or error.__context__:
        case ssl.SSLCertVerificationError() as certificate_error:
            reason = certificate_error.verify_message.rstrip(".")
            return (
                f"Its certificate is not trusted (certificate verify failed: {reason}). "
                "Check mqtt.tls, and that mqtt.host is the name on the certificate."
            )
        case ssl.SSLError() | ConnectionResetError():
            return "It broke off the connection: check that mqtt.tls and mqtt.port suit the broker."
        case socket.gaierror() | ValueError():
            return "No machine of that name was found: check mqtt.host, and the network."
        case ConnectionRefusedError():
            return "No broker is running there: start it, or check mqtt.host and mqtt.port."
        case OSError():
            return "It does not answer: check the network, and mqtt.host, mqtt.port and mqtt.tls."
    return (
        "The connection was closed. If this keeps happening, check the broker's access list, "
        "and that no other client has the same mqtt.client_id."
    )


async def wait_for_disconnect(client: aiomqtt.Client) -> None:
    """Block until `client` is disconnected, and raise `aiomqtt.MqttError`. Its receiver gets the messages."""
    await anext(client.messages)


def _create_queue_type(receive: Receiver) -> type[asyncio.Queue[aiomqtt.Message]]:
    """Return a queue class that calls `receive`. The default buffers payloads, and drops them uncounted."""

    class ForwardingQueue(asyncio.Queue[aiomqtt.Message]):
        def put_nowait(self, message: aiomqtt.Message) -> None:
            receive(message.topic.value, message.payload, bool(message.retain))

    return ForwardingQueue


def _create_tls_context(settings: Mqtt) -> ssl.SSLContext | None:
    if not (tls := settings.tls):
        return None
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        raise UserError(
            f"Cannot load the files in mqtt.tls: {error.strerror}. They must be PEM, with no passphrase."
        ) from None
    # VERIFY_X509_STRICT requires extensions that certificates made as mosquitto-tls(7) says do not have.
    # The chain and the host name are verified without this flag too.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
