"""Loaded by every Python process of a test: records and blocks any address beyond loopback."""

import os
import sys

_LOG = os.environ["AUDIT_LOG"]
_LOCAL = ("127.", "::1", "::ffff:127.", "localhost")


def _note(line):
    with open(_LOG, "a") as log:
        log.write(line + "\n")


def _audit(event, args):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        host = args[1][0] if isinstance(args[1], tuple) else None
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = args[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if host and not host.startswith(_LOCAL) and host != os.uname().nodename:
        _note(f"outside {host} from {sys.orig_argv[:4]}")
        raise OSError(f"{host} is beyond loopback")


_note(f"watching {' '.join(sys.orig_argv[:4])!r}")
sys.addaudithook(_audit)
