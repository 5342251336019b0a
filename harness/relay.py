"""A TCP relay on loopback, so that the way to a server can be cut while the server lives."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import ThreadingTCPServer

from harness.servers import LOOPBACK


class Relay(ThreadingTCPServer):
    """`mode` is "ok", "cut" (connections are dropped) or "freeze" (nothing moves)."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port):
        super().__init__((LOOPBACK, 0), None)
        self.target, self.port, self.mode = port, self.server_address[1], "ok"
        self.dropped = 0
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.mode = "cut"
        self.shutdown()
        self.server_close()

    def finish_request(self, near, _address):
        with suppress(OSError), socket.create_connection((LOOPBACK, self.target)) as far:
            other = {near: far, far: near}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self.mode != "cut":
                listening = [] if self.mode == "freeze" else list(other)
                for end in select.select(listening, [], [], 0.05)[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    other[end].sendall(data)
            self.dropped += 1
