/* A node's way to the servers, and its NFS mounts. */
#include "base/text.h"
#include "plan/health/facts.h"

#define MOUNTSTATS "/proc/self/mountstats"
#define MOUNTED_ON " mounted on "
/* The client cannot answer statfs from its cache. */
#define STATFS "stat", "-f", "-c", "", "--"

enum {
    PING_SECONDS = 4,
    IPV4_PING_HEADERS = 28,
    IPV6_PING_HEADERS = 48,
};

const struct route *route_to(const struct host_facts *facts, const char *target)
{
    EACH (route, &facts->routes)
        if (streq(route->target, target))
            return route;
    return NULL;
}

static bool is_silent(const struct route *route)
{
    return route && route->nfs != 0 && route->nfs != NOT_INSTALLED;
}

/* The first packet is as large as the interface allows. */
static void ping(struct plan *plan, int64_t mtu, struct route *route)
{
    const char *size = plan_number(
        plan, mtu - (strchr(route->target, ':') ? IPV6_PING_HEADERS : IPV4_PING_HEADERS));
    struct probe large = fact_probe(plan, PING_SECONDS,
                                    WORDS("ping", "-nq", "-c", "1", "-w", "2", "-i", "0.3", "-M",
                                          "do", "-s", size, route->target));

    route->large_ping = large.status == NOT_INSTALLED ? -1 : large.status;
    if (route->large_ping > 0)
        route->small_ping =
            fact_probe(plan, PING_SECONDS,
                       WORDS("ping", "-nq", "-c", "1", "-w", "2", "-i", "0.3", route->target))
                .status;
}

/* Asks for the NULL procedure of NFS version 4, at port 2049. */
void observe_routes(struct plan *plan, int64_t seconds, struct host_facts *facts)
{
    EACH (route, &facts->routes) {
        route->nfs =
            fact_probe(plan, seconds,
                       WORDS("rpcinfo", "-a", plan_text(plan, "%s.8.1", route->target), "-T",
                             strchr(route->target, ':') ? "tcp6" : "tcp", "100003", "4"))
                .status;
    }
}

void observe_pings(struct plan *plan, struct host_facts *facts)
{
    EACH (route, &facts->routes) {
        route->large_ping = route->small_ping = -1;
        if (facts->links.count && facts->links.items->mtu > 0)
            ping(plan, facts->links.items->mtu, route);
    }
}

/* The lines that follow the mount's own. */
static struct pieces statistics_at(struct pieces lines, size_t index)
{
    struct pieces own = {lines.items + index + 1, 0};

    while (index + 1 + own.count < lines.count && strchr(" \t", *own.items[own.count]))
        own.count++;
    return own;
}

/* Where the mount of this line is, or NULL for a line of statistics. */
static const char *point_in(struct plan *plan, const char *line)
{
    return strchr(" \t", *line)
               ? NULL
               : without_octal_escapes(plan, word_at(plan, after_last(line, MOUNTED_ON), 0));
}

static const char *transport_in(struct plan *plan, struct pieces statistics)
{
    EACH (line, &statistics)
        if (after_prefix(*line + strspn(*line, " \t"), "xprt:"))
            return word_at(plan, *line, 1);
    return "";
}

const char *transport_of_mount(struct plan *plan, const char *mountstats, const char *point)
{
    struct pieces lines = plan_lines(plan, mountstats);

    for (size_t i = lines.count; i-- > 0;)
        if (streq(point_in(plan, lines.items[i]), point))
            return transport_in(plan, statistics_at(lines, i));
    return "";
}

/* From the kernel's tables, so no mount is touched. */
static void list_mounts(struct plan *plan, struct host_facts *facts)
{
    struct mounts mounts = fact_mounts(plan);
    struct pieces lines = plan_lines(plan, fact_text(plan, MOUNTSTATS));
    AUTO(lookup_table, positions);

    for (size_t i = 0; i < lines.count; i++) {
        const char *point = point_in(plan, lines.items[i]);
        if (point)
            PLAN_TRY(plan, lookup_table_set(&positions, point, (int64_t)i, plan->error));
    }
    EACH (mount, &mounts) {
        const char *option = strstr(mount->options, ",addr=");
        struct pieces statistics = {0};
        int64_t position;
        if (!option || !is_one_of(mount->type, "nfs|nfs4"))
            continue;
        if (lookup_table_find(&positions, mount->point, &position))
            statistics = statistics_at(lines, (size_t)position);
        facts->mounts_are_unknown = !lines.count;
        plan_append(plan, &facts->mounts,
                    (struct nfs_mount){mount->point, piece_at(plan_words(plan, option, ",="), 1),
                                       transport_in(plan, statistics), mount->device,
                                       .statistics = statistics});
    }
}

/* Has the automounter mount one folder from each server, as a login would. */
static void try_automounter(struct plan *plan, int64_t seconds, const char *prefix,
                            struct host_facts *facts)
{
    const char *table = fact_text(plan, "/proc/self/mounts");

    if (!fact_has_systemd(plan) || plan_is_waiting(plan))
        return;
    facts->lacks_automounter = !strstr(table, plan_text(plan, " %s/home autofs ", prefix));
    EACH (route, &facts->routes) {
        if (facts->lacks_automounter || !route->folder || is_silent(route))
            continue;
        route->automount =
            fact_probe(plan, seconds, WORDS(STATFS, plan_text(plan, "%s/", route->folder)));
        route->automount.text = after_last(route->automount.text, ": ");
    }
}

/* Those from a server that is known to be silent are left alone. */
void observe_mounts(struct plan *plan, int64_t seconds, const char *prefix,
                    struct host_facts *facts)
{
    struct pieces points = {0};
    size_t next = 0;

    try_automounter(plan, seconds, prefix, facts);
    if (plan_is_waiting(plan))
        return;
    list_mounts(plan, facts);
    EACH (mount, &facts->mounts)
        if (!(mount->hangs = is_silent(route_to(facts, mount->address))))
            plan_append(plan, &points, mount->point);

    struct probes answers = fact_probe_each(plan, seconds, WORDS(STATFS), points);
    EACH (mount, &facts->mounts) {
        if (mount->hangs || next == answers.count)
            continue;
        struct probe answer = answers.items[next++];
        mount->hangs = answer.status == TIMED_OUT;
        mount->error = answer.status && !mount->hangs ? after_last(answer.text, ": ") : NULL;
    }
}

static void add_to_sum(struct plan *plan, struct lookup_table *positions, struct counter counter,
                       struct host_facts *facts)
{
    const char *key =
        plan_text(plan, "%d %s %s", (int)counter.kind, counter.labels[0], counter.labels[1]);
    int64_t position;

    if (counter.value < 0 || plan->status != SPARK_OK)
        return;
    if (lookup_table_find(positions, key, &position)) {
        facts->counters.items[position].value += counter.value;
        return;
    }
    PLAN_TRY(plan, lookup_table_set(positions, key, (int64_t)facts->counters.count, plan->error));
    plan_append(plan, &facts->counters, counter);
}

static void count_operations(struct plan *plan, struct lookup_table *positions,
                             const struct nfs_mount *mount, struct host_facts *facts)
{
    static const char *const operations[][2] = {{"COMMIT:", "commit"},
                                                {"GETATTR:", "getattr"},
                                                {"OPEN:", "open"},
                                                {"READ:", "read"},
                                                {"WRITE:", "write"}};
    static const size_t columns[] = {
        [COUNT_OPERATIONS] = 1, [COUNT_MILLISECONDS] = 8, [COUNT_TIMEOUTS] = 3};

    EACH (line, &mount->statistics) {
        for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
            if (!after_prefix(*line + strspn(*line, " \t"), operations[i][0]))
                continue;
            for (enum counter_kind kind = 0; kind < ARRAY_SIZE(columns); kind++)
                add_to_sum(plan, positions,
                           (struct counter){kind,
                                            {mount->address, operations[i][1]},
                                            reported_decimal(word_at(plan, *line, columns[kind]))},
                           facts);
        }
    }
}

void observe_nfs_counters(struct plan *plan, struct host_facts *facts)
{
    const char *calls = strstr(fact_text(plan, "/proc/net/rpc/nfs"), "\nrpc ");
    AUTO(lookup_table, devices);
    AUTO(lookup_table, positions);

    list_mounts(plan, facts);
    /* Mounts of one filesystem show the same counters. */
    EACH (mount, &facts->mounts) {
        const char *device = plan_number(plan, mount->device);
        if (!lookup_table_find(&devices, device, NULL))
            count_operations(plan, &positions, mount, facts);
        PLAN_TRY(plan, lookup_table_set(&devices, device, 1, plan->error));
    }
    if (!calls)
        return;
    plan_append(plan, &facts->counters,
                (struct counter){COUNT_CALLS, .value = reported_decimal(word_at(plan, calls, 1))});
    plan_append(plan, &facts->counters,
                (struct counter){COUNT_RETRANSMISSIONS,
                                 .value = reported_decimal(word_at(plan, calls, 2))});
}
