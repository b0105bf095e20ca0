"""Term files and their rosters."""


def write_term(place, courses, name="fall", start="2020-01-01", end="2099-01-01", grace="30d"):
    """Writes the files with place.file, and returns the term file's path.

    A course is a dict of its keys, in which the roster is a list of logins.
    """
    lines = ["[term]", f"name = {name}", f"start = {start}", f"end = {end}", f"grace = {grace}"]
    for course, keys in courses.items():
        if "roster" in keys:
            rows = "".join(f"{row}\n" for row in ["login", *keys["roster"]])
            keys = {**keys, "roster": place.file(f"{course}.csv", rows).name}
        lines += [f"[course {course}]", *(f"{key} = {value}" for key, value in keys.items())]
    return place.file("term.ini", "\n".join(lines) + "\n")
