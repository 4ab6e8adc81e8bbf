"""The zone's first process: it opens the proxy's port, hands it out, and becomes the agent."""

import os
import socket
import sys

PORT = 3128

if __name__ == "__main__":
    with (
        socket.socket(fileno=int(sys.argv[1])) as host,
        socket.create_server(("127.0.0.1", PORT)) as listener,
    ):
        socket.send_fds(host, [b"."], [listener.fileno()])
    os.execv("/bin/sh", ["/bin/sh", "-c", sys.argv[2]])
