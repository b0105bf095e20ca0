/*
 * A new lab in a temporary folder for each test. It has no hosts, and needs no root.
 *
 *     TEST(a_user_is_added)
 *     {
 *         spark_lab *lab = scratch_lab(state);
 *
 *         assert_lab_ok(lab, spark_user_add(lab, (const char *const[]){"ada", NULL}, NULL));
 *     }
 *
 * In main(), list it as LAB_TEST(a_user_is_added).
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/file.h"
#include "spark.h"
#include "unit.h"

#define LAB_TEST(name)                                                                             \
    cmocka_unit_test_setup_teardown(name, scratch_lab_set_up, scratch_lab_tear_down)

#define assert_lab_ok(lab, call)                                                                   \
    do {                                                                                           \
        if ((call) != SPARK_OK)                                                                    \
            fail_msg("%s", spark_message(lab));                                                    \
    } while (0)

#define assert_lab_fails(lab, call, status, words)                                                 \
    do {                                                                                           \
        assert_int_equal((call), (status));                                                        \
        if (!strstr(spark_message(lab), (words)))                                                  \
            fail_msg("'%s' is not in: %s", (words), spark_message(lab));                           \
    } while (0)

struct scratch_lab {
    spark_lab *lab;       /* open, with `init` committed */
    struct buffer folder; /* the state folder; a test may put files of its own there */
    struct buffer config; /* for a second handle */
};

static inline spark_lab *scratch_lab(void **state)
{
    return ((struct scratch_lab *)*state)->lab;
}

static inline int scratch_lab_set_up(void **state)
{
    struct scratch_lab *scratch = calloc(1, sizeof(*scratch));
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *report = NULL;

    *state = scratch;
    assert_non_null(scratch);
    buffer_printf(&scratch->folder, "%s/sparklab-unit.XXXXXX", temporary ? temporary : "/tmp");
    assert_true(!scratch->folder.failed && mkdtemp(scratch->folder.data));
    buffer_printf(&scratch->config, "%s/sparklab.conf", buffer_text(&scratch->folder));
    assert_false(scratch->config.failed);

    const spark_option options[] = {{"state-dir", scratch->folder.data}, {"no-timers", NULL}, {0}};
    spark_lab *lab = scratch->lab = spark_new(scratch->config.data);
    assert_non_null(lab);
    assert_lab_ok(lab, spark_init(lab, options));
    assert_lab_ok(lab, spark_commit(lab, &report));
    return 0;
}

static inline int scratch_lab_tear_down(void **state)
{
    struct scratch_lab *scratch = *state;

    spark_free(scratch->lab);
    bool is_removed = folder_remove(scratch->folder.data);
    buffer_free(&scratch->folder);
    buffer_free(&scratch->config);
    free(scratch);
    return is_removed ? 0 : -1;
}
