"""The lint step that holds the source to its layers notices each kind of breach."""

import pytest
from support import CHECKOUT, run


@pytest.mark.parametrize("files, complaint", [
    ({"libspark/store/a.c": '#include "policy/access.h"'}, "store may not include policy/access.h"),
    ({"libspark/import/a.c": '#include "remote/ssh.h"'}, "import may not include remote/ssh.h"),
    ({"libspark/remote/a.c": '#include "store/lab.h"'}, "never opens the records"),
    ({"libspark/jobs/a/a.c": '#include "jobs/b/b.h"', "libspark/jobs/b/b.c": '#include "jobs/a/a.h"'},
     "include each other"),
    ({"libspark/misc/a.c": ""}, "is no layer"),
    ({"libspark/command/a.c": 'run("SELECT 1");'}, "SQL belongs in store"),
    ({"libspark/report/a.c": '#include "store/sql.h"'}, "SQL belongs in store"),
    ({"libspark/policy/a.c": "void f(spark_lab *lab);"}, "is pure"),
    ({"libspark/jobs/a.c": "change_finish(lab);"}, "only apply/commit.c commits"),
    ({"libspark/store/a.sql": "-- name: db_unused()"}, "nothing calls db_unused"),
    ({"cli/a.c": '#include "base/buffer.h"'}, "only spark.h"),
    ({"libspark/command/a.c": '#include "policy/access.h"', "cli/a.c": '#include "spark.h"'}, None),
])
def test_a_breach_fails_the_step(tmp_path, files, complaint):
    for name, text in {"cli/main.c": "", "libspark/spark.h": "", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    result = run([CHECKOUT / "scripts/layers", tmp_path], False).expect(1 if complaint else 0)
    assert len(result.lines) == bool(complaint) and (complaint or "") in result.stdout
