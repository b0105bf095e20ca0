"""The guests, at the addresses where the namespace lab would put a server and two nodes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from ipaddress import IPv4Interface

DOMAIN = "lab.example"
BRIDGES = ("net0", "net1")


@dataclass(frozen=True)
class Plan:
    name: str
    role: str
    management: IPv4Interface
    storage: IPv4Interface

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
    Plan("store", "server", IPv4Interface("198.18.0.11/22"), IPv4Interface("198.19.1.241/24")),
    Plan("spark01", "node", IPv4Interface("198.18.1.1/22"), IPv4Interface("198.19.1.1/24")),
    Plan("spark02", "node", IPv4Interface("198.18.1.2/22"), IPv4Interface("198.19.1.2/24")),
)}


def for_each_guest(function, names=GUESTS):
    """Calls the function with each guest's plan, side by side."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(function, (GUESTS[name] for name in names)))
