"""Sheds the backlog of a flooded topic before paho parses it, so that it delays no other message.

All topics share one TCP stream. Skipping a packet costs a small fraction of parsing and routing it.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator

import aiomqtt
from paho.mqtt.enums import MQTTErrorCode

MAX_TOPIC_BACKLOG = 256  # packets of one topic in one read of the socket
# One read ends at either of these, so that the event loop gets its turn.
MAX_READ_PACKETS, MAX_READ_BYTES = 4000, 4 * 2**20
CHUNK_BYTES = 2**16

_LIVE_PUBLISH = 0x30  # the first byte of a PUBLISH packet that has QoS 0 and is not retained
_MAX_HEADER_BYTES = 5


class PacketSplitter:
    """Splits a byte stream into MQTT packets."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def split_chunk(self, chunk: bytes) -> Iterator[tuple[bytes | None, bytes]]:
        """Yield (topic, packet) for each packet that `chunk` completes. Only a live PUBLISH has a topic."""
        self._buffer += chunk
        while header := self._parse_header():
            header_size, packet_size = header
            if len(self._buffer) < packet_size:
                return
            packet, topic = bytes(self._buffer[:packet_size]), None
            del self._buffer[:packet_size]
            if packet[0] == _LIVE_PUBLISH:
                topic_start = header_size + 2
                topic = packet[topic_start : topic_start + int.from_bytes(packet[header_size:topic_start])]
            yield topic, packet

    def _parse_header(self) -> tuple[int, int] | None:
        """Return the sizes of the next fixed header and its packet, or None if the header is incomplete."""
        remaining_length = 0
        for index, byte in enumerate(self._buffer[1:_MAX_HEADER_BYTES]):
            remaining_length |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                return index + 2, index + 2 + remaining_length
        if len(self._buffer) >= _MAX_HEADER_BYTES:
            raise ConnectionError("the remaining length has more than 4 bytes")
        return None


class LoadShedder:
    """Reads the socket of `client` in bulk, and passes on only the newest packets of a flooded topic.

    On a topic for which `is_history` returns True, every distinct message counts, so only repeats are shed.
    `on_shed` is called with a topic and the number of its packets that were shed.
    """

    def __init__(
        self, client: aiomqtt.Client, is_history: Callable[[str], bool], on_shed: Callable[[str, int], None]
    ) -> None:
        self._is_history, self._on_shed = is_history, on_shed
        self._splitter, self._unparsed, self._is_closed = PacketSplitter(), bytearray(), False
        # Neither library has a public hook between the socket and the parser.
        paho_client = client._client
        self._receive_bytes, self._parse_packet = paho_client._sock_recv, paho_client.loop_read
        vars(paho_client).update(_sock_recv=self._pop_unparsed, loop_read=self._process_socket)

    def _process_socket(self) -> MQTTErrorCode:
        self._unparsed += b"".join(self._read_packets())
        result = MQTTErrorCode.MQTT_ERR_SUCCESS
        while (self._unparsed or self._is_closed) and result == MQTTErrorCode.MQTT_ERR_SUCCESS:
            result = self._parse_packet()
        return result

    def _pop_unparsed(self, size: int) -> bytes:
        """Behave as `recv` does on a non-blocking socket."""
        if not (self._unparsed or self._is_closed):
            raise BlockingIOError
        data = bytes(self._unparsed[:size])
        del self._unparsed[:size]
        return data

    def _read_packets(self) -> list[bytes]:
        """Return the packets that have arrived, in order, without those that are shed."""
        packets: dict[int, bytes] = {}
        topic_indices: defaultdict[bytes, deque[int]] = defaultdict(deque)
        is_history: dict[bytes, bool] = {}
        shed_counts: Counter[bytes] = Counter()
        for index, (topic, packet) in enumerate(self._receive_packets(lambda: len(packets))):
            packets[index] = packet
            if topic is None:
                continue
            (indices := topic_indices[topic]).append(index)
            if len(indices) > MAX_TOPIC_BACKLOG:
                if topic not in is_history:
                    is_history[topic] = self._is_history(topic.decode(errors="replace"))
                oldest_index = indices.popleft()
                if not is_history[topic] or packets[oldest_index] == packets[indices[0]]:
                    del packets[oldest_index]
                    shed_counts[topic] += 1
        for topic, count in shed_counts.items():
            self._on_shed(topic.decode(errors="replace"), count)
        return list(packets.values())

    def _receive_packets(self, get_kept_count: Callable[[], int]) -> Iterator[tuple[bytes | None, bytes]]:
        try:
            for _ in range(MAX_READ_BYTES // CHUNK_BYTES):
                chunk = self._receive_bytes(CHUNK_BYTES)
                self._is_closed = not chunk
                yield from self._splitter.split_chunk(chunk)
                if self._is_closed or get_kept_count() >= MAX_READ_PACKETS:
                    return
        except BlockingIOError:
            pass
        except OSError:  # paho, too, reports every such error as a lost connection
            self._is_closed = True
