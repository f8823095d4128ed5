"""Which local user holds the other end of a TCP connection, asked of Linux through sock_diag(7).

The kernel finds the one socket in its hash table, so the cost does not grow with the number of sockets,
as that of reading /proc/net/tcp does.
"""

import socket
import struct
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

Endpoint = tuple[str, int]

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_ANY = 0xFFFFFFFF
# This is nlmsghdr, then inet_diag_req_v2: family, protocol, states, ports, addresses, device, cookie.
_QUESTION = struct.Struct("=IHH8x BB2xI 4s16s16s4xII")
# This reads the message's type, then from struct inet_diag_msg the ports, the user id and the inode.
_ANSWER = struct.Struct("=4xH10x 4x 4s44x 12xII")


@lru_cache(maxsize=64)
def plain_address(host: str) -> IPv4Address | IPv6Address:
    """Parse an IP address, and turn `::ffff:a.b.c.d` into the IPv4 address that it stands for."""
    address = ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address


def socket_owner(client: Endpoint, server: Endpoint) -> int | None:
    """Return the id of the user whose open socket joins `client` to `server`, or None if there is none."""
    source, destination = plain_address(client[0]), plain_address(server[0])
    ports = struct.pack("!HH", client[1], server[1])
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    header = (_QUESTION.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST)
    sought = (family, socket.IPPROTO_TCP, _ANY, ports, source.packed, destination.packed, _ANY, _ANY)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_QUESTION.pack(*header, *sought))
            kind, found_ports, user, inode = _ANSWER.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
    except (OSError, struct.error):
        return None
    # A socket that its owner has closed has no inode, and is reported as root's. Other ports mean that
    # the kernel found no connection, and gave a listener on the client's port instead.
    return user if kind == _SOCK_DIAG_BY_FAMILY and found_ports == ports and inode else None
