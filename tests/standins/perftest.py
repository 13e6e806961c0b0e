#!/usr/bin/python3
"""Stands in for ib_write_lat and ib_write_bw, which need an RDMA device. The two sides really meet over TCP.

The client prints ~/perftest.out and ~/perftest.err. Each side notes its arguments in ~/perftest.args. If either
has a ~/perftest.slow, the client prints that instead.
"""

import argparse
import os
import pathlib
import socket
import sys
import time

parser = argparse.ArgumentParser()
parser.add_argument("-d", required=True)
parser.add_argument("-i", type=int, required=True)
parser.add_argument("-p", type=int, required=True)
parser.add_argument("-D", type=int)
parser.add_argument("server", nargs="?")
options = parser.parse_args()
home = pathlib.Path.home()
(home / "perftest.args").write_text(" ".join([os.path.basename(sys.argv[0]), *sys.argv[1:]]))
slow = (home / "perftest.slow").read_text() if (home / "perftest.slow").exists() else ""

if not options.server:
    # Late on purpose, so that the client has to try again.
    time.sleep(0.1)
    with socket.create_server((os.environ["SSH_CONNECTION"].split()[2], options.p)) as listener:
        with listener.accept()[0] as client:
            client.sendall(slow.encode())
            client.shutdown(socket.SHUT_WR)
            client.recv(1)
    sys.exit()

with socket.socket() as connection:
    if connection.connect_ex(((home / f"{options.server}.address").read_text(), options.p)):
        sys.exit(f"Couldn't connect to {options.server}:{options.p}")
    print(connection.makefile().read() or slow or (home / "perftest.out").read_text())
    print((home / "perftest.err").read_text(), file=sys.stderr)
