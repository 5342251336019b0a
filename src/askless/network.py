"""Telling a private address from one that other machines can reach."""

from ipaddress import ip_address


def is_private(address: str) -> bool:
    """Whether `address`, a host or a Unix socket, is out of other machines' reach."""
    if address.startswith("unix:") or address == "localhost":
        return True
    try:
        return ip_address(address.strip("[]")).is_loopback
    except ValueError:
        return False
