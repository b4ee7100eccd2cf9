"""These functions find the network address at which other computers can reach the server."""

import ipaddress
import socket
from collections.abc import Iterable
from typing import Any

import psutil

# These interfaces belong to containers, virtual machines and tunnels, not to the local network.
_VIRTUAL_INTERFACE_PREFIXES = (
    *("docker", "br-", "bridge", "veth", "virbr", "vmnet", "vbox", "tun", "utun", "tailscale", "wg"),
    *("vmware", "virtualbox", "zerotier"),
)
# Windows may name a virtual adapter "Ethernet 2", so VirtualBox and VMware are also detected by MAC address.
_VIRTUAL_MAC_PREFIXES = ("0a:00:27", "08:00:27:00", "00:50:56:c0")


def is_loopback(host: str) -> bool:
    """Return whether `host` is a loopback IP address or a localhost name."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def find_network_address(bind_address: str) -> str | None:
    """Return the address at which others can reach a server on `bind_address`, or None if there is none.

    For a wildcard `bind_address`, this is the IPv4 address of an active interface. Physical interfaces are
    preferred, and then addresses that are not link-local.
    """
    if bind_address not in ("", "0.0.0.0", "::"):
        return None if is_loopback(bind_address) else bind_address
    interface_stats = psutil.net_if_stats()
    candidates = [
        (
            _is_virtual_interface(name, addresses),
            ipaddress.ip_address(entry.address).is_link_local,
            entry.address,
        )
        for name, addresses in psutil.net_if_addrs().items()
        for entry in addresses
        if entry.family == socket.AF_INET
        and not is_loopback(entry.address)
        and name in interface_stats
        and interface_stats[name].isup
    ]
    return min(candidates, key=lambda candidate: candidate[:2])[2] if candidates else None


def _is_virtual_interface(name: str, addresses: Iterable[Any]) -> bool:
    mac_addresses = (
        entry.address.lower().replace("-", ":") for entry in addresses if entry.family == psutil.AF_LINK
    )
    return name.lower().startswith(_VIRTUAL_INTERFACE_PREFIXES) or any(
        mac_address.startswith(_VIRTUAL_MAC_PREFIXES) for mac_address in mac_addresses
    )
