"""The guests, at the addresses where the namespace lab would put a server and two nodes."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from ipaddress import IPv4Interface

DOMAIN = "lab.example"
BRIDGES = ("net0", "net1")
# Debian's suite and architecture for store, spark01 and spark02, by $SPARKLAB_GUESTS.
SYSTEMS = {
    "usual": [("bookworm", "amd64")] * 3,
    "newer": [("trixie", "amd64"), ("trixie", "amd64"), ("trixie", "arm64")],
}[os.environ.get("SPARKLAB_GUESTS", "usual")]


@dataclass(frozen=True)
class Plan:
    name: str
    role: str
    management: IPv4Interface
    storage: IPv4Interface
    suite: str = "bookworm"
    architecture: str = "amd64"

    @property
    def interfaces(self):
        """The tap and the MAC address for each of BRIDGES."""
        return [(f"{self.name}-{number}", f"02:00:{interface.ip.packed.hex(':')}")
                for number, interface in enumerate((self.management, self.storage))]

    @property
    def info(self):
        return {"name": self.name, "role": self.role, "address": str(self.management.ip),
                "storage_addresses": [str(self.storage.ip)]}


GUESTS = {plan.name: plan for plan in (
    Plan("store", "server", IPv4Interface("198.18.0.11/22"), IPv4Interface("198.19.1.241/24"), *SYSTEMS[0]),
    Plan("spark01", "node", IPv4Interface("198.18.1.1/22"), IPv4Interface("198.19.1.1/24"), *SYSTEMS[1]),
    Plan("spark02", "node", IPv4Interface("198.18.1.2/22"), IPv4Interface("198.19.1.2/24"), *SYSTEMS[2]),
)}


def for_each_guest(function, names=GUESTS):
    """Calls the function with each guest's plan, side by side."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(function, (GUESTS[name] for name in names)))
