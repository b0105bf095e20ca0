/* What a benchmark is asked to do. */
#include "base/names.h"
#include "base/size.h"
#include "base/text.h"
#include "jobs/bench/bench.h"

static spark_status read_choices(spark_lab *lab, const spark_option *options, const char *name,
                                 const char *choices, strings *chosen)
{
    TRY(option_values(options, name, ", ", chosen, &lab->error));
    if (option_text(options, name) && !chosen->count)
        return check_choice(name, "", choices, &lab->error);
    EACH (choice, chosen)
        TRY(check_choice(name, text_lower(*choice), choices, &lab->error));
    return chosen->count ? SPARK_OK : strings_split(chosen, choices, "|", &lab->error);
}

static spark_status read_size(spark_lab *lab, const spark_option *options, const char *name,
                              const char *fallback, int64_t *bytes)
{
    const char *text = option_or(options, name, fallback);

    TRY(size_parse(text, bytes, &lab->error));
    if (*bytes < MEBIBYTE || *bytes > MEBIBYTE << 30)
        return lab_fail(lab, BAD_VALUE, "bad --%s '%s': give from 1M to 1P", name, text);
    *bytes -= *bytes % MEBIBYTE;
    return SPARK_OK;
}

static spark_status read_number(spark_lab *lab, const spark_option *options, const char *name,
                                int64_t fallback, int64_t maximum, int64_t *number)
{
    const char *text = option_text(options, name);

    *number = fallback;
    return text ? parse_number(name, text, 1, maximum, number, &lab->error) : SPARK_OK;
}

spark_status bench_read_plan(struct bench *bench, const spark_option *options)
{
    struct bench_plan *plan = &bench->plan;
    spark_lab *lab = bench->lab;
    bool quick = plan->quick = option_flag(options, "quick");

    plan->names_tests = option_text(options, "tests");
    plan->raw_folder = option_text(options, "raw");
    TRY(read_choices(lab, options, "tests", "link|sweep|model|checkpoint|failover", &plan->tests));
    TRY(read_choices(lab, options, "workloads", "1m|64k|16k|4k", &plan->workloads));
    TRY(read_number(lab, options, "seconds", quick ? 1 : 60, 1800, &plan->seconds));
    TRY(read_number(lab, options, "jobs", 16, 1024, &plan->jobs));
    TRY(read_number(lab, options, "depth", 16, 1024, &plan->depth));
    TRY(read_number(lab, options, "mtbf", 10000, 100000000, &plan->mtbf_hours));
    TRY(read_number(lab, options, "gpus", 0, 100000000, &plan->gpus));
    TRY(read_size(lab, options, "file-size", quick ? "64M" : "4G", &plan->file_bytes));
    TRY(read_size(lab, options, "model-size", quick ? "512M" : "78G", &plan->model_bytes));
    TRY(read_size(lab, options, "checkpoint-size", "140G", &plan->checkpoint_bytes));
    plan->hook = option_text(options, "failover-hook");
    if (plan->hook && !plan->hook[strspn(plan->hook, " ")])
        return lab_fail(lab, BAD_USAGE, "--failover-hook needs a command");
    if (plan->hook && !strings_contain(&plan->tests, "failover"))
        return lab_fail(lab, BAD_USAGE,
                        "--failover-hook is for the test failover, which --tests leaves out");
    if (!plan->hook && option_text(options, "tests") && strings_contain(&plan->tests, "failover"))
        return lab_fail(
            lab, BAD_USAGE,
            "the test failover needs --failover-hook, a command that takes a path down");
    return plan->hook ? check_text("hook", plan->hook, &lab->error) : SPARK_OK;
}

bool bench_wants(const struct bench *bench, const char *test)
{
    return strings_contain(&bench->plan.tests, test) &&
           (bench->plan.hook || !streq(test, "failover"));
}

int64_t bench_data_files(const struct bench *bench)
{
    int64_t members = (int64_t)bench->members.count;
    int64_t jobs = bench->plan.jobs > members ? bench->plan.jobs : members;

    /* A checkpoint's reader has a file beside the writers'. */
    if (bench_wants(bench, "checkpoint"))
        return jobs + 1;
    return bench_wants(bench, "sweep") ? jobs : bench_wants(bench, "failover") ? members : 0;
}
