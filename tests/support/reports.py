"""What sparklab says of the lab, in forms that are easy to compare."""


def results(result):
    """Each host's result in the answer to a change, plan or apply with --json."""
    return {host["host"]: host["result"] for host in result.json["hosts"]}


def states(lab):
    return {user["login"]: user["state"] for user in lab.sparklab("user", "list", "--json").json}


def members(lab, group):
    return sorted(user["login"] for user in lab.sparklab("group", "members", group, "--json").json)


def journal(lab):
    return lab.sparklab("audit", "log", "--json").json
