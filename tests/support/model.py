"""Who may reach what, as docs/trust.md and docs/people.md tell it, in plain sets."""

from dataclasses import dataclass, field

RANK = {None: 0, "ro": 1, "rw": 2}


@dataclass
class Model:
    users: set = field(default_factory=set)
    by_hand: set = field(default_factory=set)
    with_key: set = field(default_factory=set)
    removed: set = field(default_factory=set)  # by the administrator
    suspended: set = field(default_factory=set)
    members: set = field(default_factory=set)  # (group, user, source)
    group_pools: set = field(default_factory=lambda: {("everyone", "default")})
    node_pools: set = field(default_factory=set)
    owners: set = field(default_factory=set)  # (node, user)
    quarantined: set = field(default_factory=set)
    grants: dict = field(default_factory=dict)  # (export, group or user): mode

    def here(self):
        return (self.by_hand | {user for _, user, _ in self.members}) - self.removed

    def active(self):
        return self.here() - self.suspended

    def groups_of(self, user):
        return {"everyone"} | {group for group, member, _ in self.members if member == user}

    def owners_of(self, node):
        return {user for owned, user in self.owners if owned == node}

    def people_on(self, node):
        if node in self.quarantined:
            return set()
        if self.owners_of(node):
            return self.owners_of(node) & self.active()
        groups = {group for group, pool in self.group_pools if (node, pool) in self.node_pools}
        return {user for user in self.active() if self.groups_of(user) & groups}

    def granted(self, user, export):
        modes = [self.grants.get((export, holder)) for holder in {user, *self.groups_of(user)}]
        return max(modes, key=RANK.get) if user in self.active() else None

    def modes_on(self, node, export):
        return {self.granted(user, export) for user in self.people_on(node)} - {None}

    def exported(self, node, export):
        """Ganesha cannot tell readers from writers on one node, so together they all only read."""
        return min(self.modes_on(node, export), key=RANK.get, default=None)

    def reach(self, user, node, export):
        if user in self.people_on(node) & self.with_key and self.granted(user, export):
            return self.exported(node, export)
        return None

    def rules(self, node, exports):
        """What the server must export to the node: (label, mode, the user it is squashed to)."""
        owners, people = self.owners_of(node), self.people_on(node)
        squashed = min(owners) if len(owners) == 1 else None
        homes = {f"own/{user}" if owners else "home" for user in people}
        shares = {(f"share/{export}", self.exported(node, export)) for export in exports}
        return {(label, mode, squashed) for label, mode in {(home, "rw") for home in homes} | shares if mode}

    def forget(self, name):
        """Ends all that a user, a group or an export is part of."""
        self.members = {row for row in self.members if name not in row}
        self.owners = {row for row in self.owners if name not in row}
        self.group_pools = {row for row in self.group_pools if name not in row}
        self.grants = {key: mode for key, mode in self.grants.items() if name not in key}
