"""What doctor, bench and metrics say, in forms that are easy to compare."""

import contextlib
import json
import re

from .process import run

STATE = "/var/lib/sparklab"


class Checkup:
    """One run of doctor."""

    def __init__(self, lab, *hosts):
        self.result = lab.sparklab("doctor", *hosts, "--json", expect=(0, 3))
        self.findings = {(row["host"], row["check"]): row for row in self.result.json}
        statuses = [row["status"] for row in self.result.json]
        assert (self.result.status == 3) == ("fail" in statuses)
        for row in self.result.json:
            assert row["detail"] and bool(row["fix"]) == (row["status"] in ("warn", "fail")), row

    def __repr__(self):
        return "\n".join(str(row) for row in self.findings.values() if row["fix"])

    @property
    def named(self):
        """The warnings and failures, as {"HOST CHECK": STATUS}, but for the lack of a backup that most labs share."""
        return {" ".join(key): row["status"] for key, row in self.findings.items()
                if row["fix"] and "the lab has no backup" not in row["detail"]}

    def status(self, host, check):
        return self.findings[str(host), check]["status"]

    def detail(self, host, check):
        return self.findings[str(host), check]["detail"]


@contextlib.contextmanager
def broken(host, fault, cure):
    """Runs one script on the host before the block, and the other after it."""
    try:
        host.run(fault)
        yield
    finally:
        host.run(cure)


@contextlib.contextmanager
def settings(lab, values):
    try:
        for key, value in values.items():
            lab.sparklab("config", "set", key, value, "--no-apply")
        yield
    finally:
        for key in values:
            lab.sparklab("config", "set", key, "", "--no-apply")


def sql(lab, script, file="records.db"):
    """Changes a database behind sparklab's back, to age a record or to make a write fail."""
    program = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    lab.ctl.run(["/usr/bin/python3", "-c", program, f"{STATE}/{file}", script])


@contextlib.contextmanager
def unwritable(lab, table, statement="INSERT"):
    sql(lab, f"CREATE TRIGGER refuse BEFORE {statement} ON {table} BEGIN SELECT raise(ABORT, 'no room'); END")
    try:
        yield
    finally:
        sql(lab, "DROP TRIGGER refuse")


def samples(text):
    """Has promtool check the text, and gives {"name{labels}": value} without the prefix."""
    run(["promtool", "check", "metrics"], input=text)
    pairs = re.findall(r"^sparklab_(.*) (\S+)$", text, re.MULTILINE)
    assert len(pairs) == len(dict(pairs))
    return {series: float(value) for series, value in pairs}


def rows(report):
    return {row["id"]: row for row in report["results"]}


def threshold_checks(report):
    return {row["check"]: (row["status"], row["nodes"]) for row in report["verdicts"]}


def assert_totals_are_fios(report, raw):
    """Holds each row of the sweep against the files that `bench --raw` kept."""
    sweep = [row for row in report["results"] if row["test"] == "sweep"]
    assert sweep
    for row in sweep:
        direction = row["id"].split("-")[1]
        own = {path.name.split(".")[1]: json.loads(path.read_text())["jobs"][0][direction]
               for path in raw.glob(f"{row['id']}.*.json")}
        assert len(own) == row["nodes"]
        assert row["bytes"] == sum(job["io_bytes"] for job in own.values()) > 0
        assert row["bytes_per_second"] == sum(job["bw_bytes"] for job in own.values())
        assert abs(row["iops"] - sum(job["iops"] for job in own.values())) < 0.06
        for node in row["per_node"]:
            job = own[node["node"]]
            assert node["bytes_per_second"] == job["bw_bytes"]
            for field, percentile in ("median_ms", "50.000000"), ("p99_ms", "99.000000"):
                assert abs(node[field] - job["lat_ns"]["percentile"][percentile] / 1e6) < 0.0006
        for field in "median_ms", "p99_ms":
            each = [node[field] for node in row["per_node"]]
            assert min(each) <= row[field] <= max(each)
