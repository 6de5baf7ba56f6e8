"""Plays one episode with policy.py. The environment is elsewhere, and sends only observations."""

import json
import os
import socket

import policy


def main() -> None:
    host, _, port = os.environ["SGPO_ENVIRONMENT"].rpartition(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        lines = connection.makefile()
        policy.reset(json.loads(lines.readline()))
        for line in lines:
            connection.sendall(json.dumps(policy.act(json.loads(line))).encode() + b"\n")


if __name__ == "__main__":
    main()
