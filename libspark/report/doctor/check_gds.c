/* GPUDirect Storage. gdscheck succeeds even when no driver works, so only its content counts. */
#include "base/text.h"
#include "report/doctor/doctor.h"

#define GB10_DEVICE "0x2e12"

enum {
    VALUE_SIZE = 128
};

static bool is_spark(const struct host_facts *facts)
{
    EACH (gpu, &facts->gpus)
        if (streq(gpu->device, GB10_DEVICE))
            return true;
    return false;
}

/* The value in gdscheck's line "NAME : VALUE", or "". */
static const char *gdscheck_value(const struct host_facts *facts, const char *name,
                                  char value[VALUE_SIZE])
{
    EACH (line, &facts->gdscheck) {
        const char *rest = after_prefix(*line + strspn(*line, " "), name);
        if (rest && (rest = after_prefix(rest + strspn(rest, " "), ":"))) {
            (void)snprintf(value, VALUE_SIZE, "%s", rest);
            return text_trim(value);
        }
    }
    return "";
}

/* Older releases say "Supported"; newer ones list the ways, of which "compat" is no direct one. */
static bool is_direct(const struct host_facts *facts, const char *driver)
{
    char space[VALUE_SIZE];
    const char *value = gdscheck_value(facts, driver, space);

    return after_prefix(value, "Supported") || strstr(value, "nvfs") || strstr(value, "p2pdma") ||
           strstr(value, "dmabuf");
}

static void mark_gdscheck(const struct check *check)
{
    const struct host_facts *facts = check->facts;
    char space[VALUE_SIZE];

    if (!*gdscheck_value(facts, "NFS", space))
        mark_fail(check, "run `gdscheck -p` there, and read cufile.log", "gdscheck %s",
                  facts->gdscheck_hangs ? "hangs" : "lists no drivers");
    else if (streq(gdscheck_value(facts, "properties.force_compat_mode", space), "true"))
        mark_fail(check, "unset force_compat_mode in cufile.json, and CUFILE_FORCE_COMPAT_MODE",
                  "compatibility mode is forced, so all reads go through the processor's memory");
    else if (is_direct(facts, "NFS"))
        mark_ok(check, "gdscheck shows NFS as supported");
    else if (is_direct(facts, "NVMe") || is_direct(facts, "NVMe P2PDMA"))
        mark_ok(check, "gdscheck shows NVMe as supported; NFS runs in compatibility mode");
    else
        mark_fail(
            check, "install and load nvidia-fs, and the NFS over RDMA modules of DOCA or OFED",
            "gdscheck shows neither NFS nor NVMe as supported: it runs in compatibility mode");
}

void check_gds(const struct check *check)
{
    const struct host_facts *facts = check->facts;

    if (is_spark(facts) && facts->has_nvidia_fs)
        mark_fail(check, "run `modprobe -r nvidia_fs`, and keep it from loading at boot",
                  "nvidia-fs is loaded, which a Spark does not support");
    else if (is_spark(facts))
        mark_ok(check, "compatibility mode without nvidia-fs, as is right for a Spark");
    else if (!facts->gpus.count)
        mark_skip(check, "it has no NVIDIA GPU");
    else if (!facts->has_gdscheck)
        mark_skip(check, "gdscheck is not installed");
    else
        mark_gdscheck(check);
}

/* cufile.json is JSON with the comments of C. */
static void strip_comments(const char *text, struct buffer *out)
{
    bool in_string = false;

    for (const char *at = text; *at; at++) {
        const char *end = in_string                ? NULL
                          : after_prefix(at, "//") ? strchr(at, '\n')
                          : after_prefix(at, "/*") ? strstr(at + 2, "*/")
                                                   : NULL;
        if (end) {
            at = *end == '*' ? end + 1 : end;
            continue;
        }
        if (in_string && *at == '\\' && at[1])
            buffer_add_char(out, *at++);
        else if (*at == '"')
            in_string = !in_string;
        buffer_add_char(out, *at);
    }
}

static void mark_cufile(const struct check *check, const json_t *properties)
{
    const json_t *addresses = json_object_get(properties, "rdma_dev_addr_list");
    const char *storage_address = check->facts->node->storage_address;
    bool is_listed = !json_array_size(addresses) || !storage_address;

    EACH_JSON (address, addresses)
        is_listed |= streq(json_string_value(address), storage_address);
    if (is_spark(check->facts) && json_is_false(json_object_get(properties, "allow_compat_mode")))
        mark_fail(check, "set properties.allow_compat_mode to true in /etc/cufile.json",
                  "it forbids compatibility mode, the only one that a Spark has");
    else if (is_spark(check->facts))
        mark_ok(check, "it allows compatibility mode");
    else if (json_is_true(json_object_get(properties, "force_compat_mode")))
        mark_fail(check, "set properties.force_compat_mode to false in /etc/cufile.json",
                  "it forces compatibility mode");
    else if (!is_listed)
        mark_warn(check, "add it to properties.rdma_dev_addr_list in /etc/cufile.json",
                  "its list of RDMA addresses lacks the storage address %s", storage_address);
    else
        mark_ok(check, "it allows direct transfers");
}

void check_cufile(const struct check *check)
{
    AUTO_BUFFER(text);
    AUTO_BUFFER(plain);
    json_error_t problem;

    if (!*check->facts->cufile) {
        mark_skip(check, "it has no /etc/cufile.json");
        return;
    }
    buffer_printf(&text, "%s\n", check->facts->cufile);
    strip_comments(buffer_text(&text), &plain);
    plain.failed |= text.failed;
    if (!doctor_try(check, buffer_check(&plain, &check->lab->error)))
        return;

    json_auto_t *settings = json_loads(buffer_text(&plain), 0, &problem);
    if (settings)
        mark_cufile(check, json_object_get(settings, "properties"));
    else
        mark_fail(check, "fix /etc/cufile.json", "it is not JSON: %s", problem.text);
}
