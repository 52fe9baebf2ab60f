"""A TCP proxy on loopback, between one host and PostgreSQL, that misbehaves on request."""

import socket
import struct
import threading
import time
from contextlib import suppress


class Flow:
    """One connection."""

    def __init__(self, proxy, client, server):
        self.proxy, self.client, self.server = proxy, client, server
        self.opening = b""
        # Nothing passes any more, and neither end is told, even when the other closes.
        self.silent = False
        self.reply_is_lost = False
        # For how many seconds its next request is under way.
        self.lag = 0

    @property
    def is_own(self):
        """Whether it is a worker's or a supervisor's, and not a body's."""
        return b"durable_queues " in self.opening

    def pump(self, source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                self.proxy.flowing.wait()
                if self.proxy.delay:
                    time.sleep(self.proxy.delay)
                if not self.silent:
                    target.sendall(
                        self.request(data) if source is self.client else self.reply(data)
                    )
        self.proxy.flowing.wait()
        if not self.silent:
            self.reset()

    def request(self, data):
        if len(self.opening) < 20:
            self.opening += data
        if (trap := self.proxy.trap) and (passed := trap(self, data)):
            self.proxy.trap = None
            time.sleep(self.lag)
            return passed
        return data

    def reply(self, data):
        if self.reply_is_lost:
            raise ConnectionResetError
        return data

    def reset(self):
        self.proxy.flows.discard(self)
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _is_claim(flow, data):
    """Nearly always: a worker's statements have names that begin alike, and a lock comes first."""
    return flow.is_own and data.count(b"dq_") > 1


class Proxy:
    def __init__(self, upstream):
        """`upstream` returns the server's port, which a failover changes."""
        self.upstream = upstream
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self.listener.getsockname()[1]
        self.flows = set()
        self.flowing = threading.Event()
        self.flowing.set()
        self.delay = 0
        self.trap = None
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(
                    target=self._serve, args=self.listener.accept(), daemon=True
                ).start()

    def _serve(self, client, address):
        with client, suppress(OSError):
            self.flowing.wait()
            with socket.create_connection(("127.0.0.1", self.upstream())) as server:
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.flows.add(flow := Flow(self, client, server))
                replies = threading.Thread(target=flow.pump, args=(server, client), daemon=True)
                replies.start()
                flow.pump(client, server)
                replies.join()

    def reset(self, which=lambda flow: True):
        for flow in filter(which, self.flows.copy()):
            flow.reset()

    def silence(self, which=lambda flow: True):
        """The connections that are open now go silent for good. New ones work."""
        for flow in filter(which, self.flows.copy()):
            flow.silent = True

    def lose_a_reply(self, word):
        """Pass the next request with this word, and reset its connection in place of the reply."""

        def trap(flow, data):
            flow.reply_is_lost = word in data
            return flow.reply_is_lost and data

        self.trap = trap

    def cut_a_request(self):
        """Pass a worker's next claim but for its last bytes, and then go silent."""

        def trap(flow, data):
            flow.silent = _is_claim(flow, data)
            return flow.silent and data[:-8]

        self.trap = trap

    def hold_a_request(self, seconds):
        """Deliver a worker's next claim only when the worker has given up on it."""

        def trap(flow, data):
            flow.lag = seconds * _is_claim(flow, data)
            return flow.lag and data

        self.trap = trap

    def close(self):
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.flowing.set()
        self.reset()
