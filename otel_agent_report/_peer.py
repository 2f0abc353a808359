"""Which user of this machine is at the other end of a connection. Only Linux can tell."""

import ipaddress
import os
import socket
import struct
import sys

Address = tuple[str, int]

# The structures and numbers are those of sock_diag(7).
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _NO_COOKIE = 4, 20, 1, -1
_REQUEST = struct.Struct("=IHH8xBB6x2s2s16s16s4xq")
_REPLY = struct.Struct("=4xH16x2s56xII")  # The message's type, the remote port, the owner and the inode.


def can_tell_users(listening_on: Address) -> bool:
    return is_own_socket(listening_on, (listening_on[0], 0))


def is_own_socket(local: Address, remote: Address) -> bool:
    """Whether the TCP socket with these ends is open, and is this user's or root's. False if unknown."""
    if sys.platform != "linux":
        return False
    addresses = [ipaddress.ip_address(host).packed for host, _ in (local, remote)]
    ports = [port.to_bytes(2) for _, port in (local, remote)]
    family = socket.AF_INET if len(addresses[0]) == 4 else socket.AF_INET6
    header = _REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, family, socket.IPPROTO_TCP
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_REQUEST.pack(*header, *ports, *addresses, _NO_COOKIE))
            kind, port, owner, inode = _REPLY.unpack_from(kernel.recv(1024).ljust(_REPLY.size))
    except OSError:
        return False
    # The kernel falls back on a listener, and gives root as the owner of a closed socket, which has no inode.
    return (kind, port) == (_SOCK_DIAG_BY_FAMILY, ports[1]) and inode != 0 and owner in (os.geteuid(), 0)
