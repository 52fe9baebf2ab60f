"""A relay on loopback that counts round trips, and can make each one longer."""

import select
import socket
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress

CHUNK = 1 << 18


class Relay:
    """Holds what clients send for `delay` seconds, and passes replies on at once.

    Delaying one direction costs half the timers. What is held does not hold up what follows it,
    so the delay limits neither bandwidth nor pipelining.
    """

    def __init__(self, port, delay, round_trips):
        self.port, self.delay, self.round_trips = port, delay, round_trips
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.other_end, self.clients, self.asking = {}, set(), set()
        self.held, self.unsent = deque(), {}

    def run(self, stop):
        while True:
            # select() takes microseconds, where epoll rounds up to a millisecond.
            timeout = max(0, self.held[0][0] - time.monotonic()) if self.held else None
            sources = [stop, self.listener, *self.other_end]
            readable, writable, _ = select.select(sources, self.unsent, [], timeout)
            if stop in readable:
                break
            for source in readable:
                self.accept() if source is self.listener else self.read(source)
            while self.held and self.held[0][0] <= time.monotonic():
                self.write(*self.held.popleft()[1:])
            for target in writable:
                self.write(target, b"")
        for each in [self.listener, *self.other_end]:
            each.close()

    def accept(self):
        client = self.listener.accept()[0]
        server = socket.create_connection(("127.0.0.1", self.port))
        for each in (client, server):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            each.setblocking(False)
        self.other_end |= {client: server, server: client}
        self.clients.add(client)

    def read(self, source):
        if not (target := self.other_end.get(source)):
            return
        data = b""
        with suppress(ConnectionError):
            data = source.recv(CHUNK)
        if not data:
            for each in (source, target):
                del self.other_end[each]
                self.unsent.pop(each, None)
                each.close()
        elif source in self.clients:
            self.asking.add(source)
            self.held.append((time.monotonic() + self.delay, target, data))
        else:
            self.round_trips[0] += target in self.asking
            self.asking.discard(target)
            self.write(target, data)

    def write(self, target, data):
        if target in self.other_end:
            data = self.unsent.pop(target, b"") + data
            with suppress(BlockingIOError, ConnectionError):
                data = data[target.send(data) :]
            if data:
                self.unsent[target] = data


@contextmanager
def relay(port, delay, round_trips):
    """Yield the port that leads to `port`. Each round trip adds one to `round_trips[0]`."""
    running = Relay(port, delay, round_trips)
    stop, stopper = socket.socketpair()
    thread = threading.Thread(target=running.run, args=[stop])
    thread.start()
    with stop, stopper:
        try:
            yield running.listener.getsockname()[1]
        finally:
            stopper.send(b".")
            thread.join()
