/* Checks of the storage network, and of the cards that it runs on. */
#include <inttypes.h>

#include "plan/node.h"
#include "report/doctor/doctor.h"

static const char *interface_of(const json_t *link)
{
    return json_field(link, "interface");
}

/* A vote is an object that counts how often each value was seen. */
static void vote_cast(const struct check *check, json_t *vote, const char *value)
{
    json_int_t seen = json_integer_value(json_object_get(vote, value));

    (void)doctor_try(check, json_put(vote, value, json_integer(seen + 1), &check->lab->error));
}

/* Of equals, the first that was seen, or else the highest number. */
static const char *winner(json_t *vote, bool prefers_highest)
{
    const char *best = "";
    json_int_t most = 0;
    const char *value;
    json_t *count;

    json_object_foreach (vote, value, count) {
        bool is_preferred = prefers_highest && strtoll(value, NULL, 10) > strtoll(best, NULL, 10);
        if (json_integer_value(count) + is_preferred > most) {
            most = json_integer_value(count);
            best = value;
        }
    }
    return best;
}

void check_link(const struct check *check)
{
    EACH_FACT (link, check->facts, "link") {
        const char *state = json_field(link, "operstate");
        if (!*interface_of(link))
            mark_fail(
                check,
                "check the cable, without which a ConnectX-7 can vanish, and the address in netplan",
                "no interface has its storage address %s", json_field(link, "address"));
        else if (streq(state, "up") || streq(state, "unknown"))
            mark_ok(check, "%s is up", interface_of(link));
        else
            mark_fail(check, "check the cable and the switch's port", "%s is %s",
                      interface_of(link), state);
    }
    EACH_FACT (down, check->facts, "member_down")
        mark_warn(check, "check the cable and the switch's port", "%s, a member of %s, is down",
                  json_field(down, "member"), interface_of(down));
}

/* The commonest speed, or the higher of two, among a server's own links or the nodes'. */
static double usual_speed(const struct check *check)
{
    json_auto_t *vote = json_object();

    EACH (other, &check->doctor->hosts)
        if (check->facts->node ? other->node != NULL : other == check->facts)
            EACH_FACT (link, other, "link")
                if (fact_number(link, "speed") > 0)
                    vote_cast(check, vote, json_field(link, "speed"));
    return (double)strtoll(winner(vote, true), NULL, 10);
}

void check_link_speed(const struct check *check)
{
    static const char fix[] = "check the cable, and the speed and FEC of the switch's port";
    double required = check->facts->node ? (double)doctor_setting(check, "doctor.link_speed") : 0;

    EACH_FACT (link, check->facts, "link") {
        double speed = fact_number(link, "speed");
        if (speed <= 0)
            mark_skip(check, "%s reports no speed", interface_of(link));
        else if (speed < required)
            mark_fail(check, fix, "%s runs at %g Gb/s, and doctor.link_speed asks for %g",
                      interface_of(link), speed / 1000, required / 1000);
        else if (required == 0 && speed < usual_speed(check))
            mark_warn(check, fix, "%s runs at %g Gb/s, and its peers at %g", interface_of(link),
                      speed / 1000, usual_speed(check) / 1000);
        else
            mark_ok(check, "%s runs at %g Gb/s", interface_of(link), speed / 1000);
    }
}

/* The hosts on the target's network vote. The server is first, and so breaks a tie. */
static void compare_mtu(const struct check *check, const json_t *link, const char *target)
{
    json_auto_t *vote = json_object();
    size_t voters = 0;

    EACH (other, &check->doctor->hosts) {
        const json_t *theirs = other->server ? fact_where(other, "link", "address", target)
                               : fact_where(other, "route", "target", target)
                                   ? fact_named(other, "link")
                                   : NULL;
        char recorded[24];
        if (fact_number(theirs, "mtu") <= 0)
            continue;
        (void)snprintf(recorded, sizeof(recorded), "%" PRId64, other->node ? other->node->mtu : 0);
        vote_cast(check, vote, streq(recorded, "0") ? json_field(theirs, "mtu") : recorded);
        voters++;
    }
    if (voters < 2)
        mark_skip(check, "no other host on the network of %s answered", target);
    else if (streq(winner(vote, false), json_field(link, "mtu")))
        mark_ok(check, "%s has MTU %s", interface_of(link), winner(vote, false));
    else
        mark_fail(check, "set the same MTU on every host of the storage network, in netplan too",
                  "%s has MTU %s, and others on its network have %s", interface_of(link),
                  json_field(link, "mtu"), winner(vote, false));
}

void check_mtu(const struct check *check)
{
    const struct node *node = check->facts->node;
    const json_t *own = fact_named(check->facts, "link");

    if (!node) {
        EACH_FACT (link, check->facts, "link")
            compare_mtu(check, link, json_field(link, "address"));
    } else if (node->mtu && fact_number(own, "mtu") != (double)node->mtu) {
        mark_fail(check, "run `sparklab apply`", "%s has MTU %s, and the records say %" PRId64,
                  interface_of(own), json_field(own, "mtu"), node->mtu);
    } else {
        EACH_FACT (route, check->facts, "route")
            compare_mtu(check, own, json_field(route, "target"));
    }
}

void check_path_mtu(const struct check *check)
{
    const char *mtu = json_field(fact_named(check->facts, "link"), "mtu");

    EACH_FACT (route, check->facts, "route") {
        const char *target = json_field(route, "target");
        if (fact_number(route, "large") == 0)
            mark_ok(check, "packets of %s bytes reach %s", mtu, target);
        else if (skip_if_explained(check, target))
            continue;
        else if (fact_number(route, "large") < 0)
            mark_skip(check, "ping, of iputils-ping, is not installed");
        else if (fact_number(route, "small") != 0)
            mark_skip(check, "%s answers no ping", target);
        else
            mark_fail(check, "raise the MTU of the switch ports on the way",
                      "small packets reach %s, but those of %s bytes do not", target, mtu);
    }
}

bool wants_rdma(const struct model *model, const struct host_facts *facts)
{
    if (facts->server)
        return streq(facts->server->transport, "rdma");
    EACH (server, &model->servers)
        if (node_uses_rdma(facts->node, server))
            return true;
    return false;
}

void check_rdma(const struct check *check)
{
    EACH_FACT (link, check->facts, "link") {
        const char *device = json_field(link, "rdma");
        if (!*device)
            mark_fail(
                check,
                "load its RDMA driver (mlx5_ib for ConnectX) and check `rdma link`, or set --transport tcp",
                "RDMA is set, but %s has no RDMA device", interface_of(link));
        else if (!streq(json_field(link, "rdma_state"), "ACTIVE"))
            mark_fail(check, "check the cable, and `rdma link`", "the RDMA port of %s is %s",
                      device, json_field(link, "rdma_state"));
        else
            mark_ok(check, "%s is active on %s", device, interface_of(link));
    }
}

/* For pfc, ecn and dscp, each of which is also the name of a fact. */
void check_alike(const struct check *check)
{
    json_auto_t *vote = json_object();
    size_t voters = 0;

    EACH (other, &check->doctor->hosts) {
        if (!wants_rdma(check->model, other))
            continue;
        EACH_FACT (fact, other, check->name)
            vote_cast(check, vote, json_field(fact, "text"));
        voters += json_array_size(json_object_get(other->by_name, check->name));
    }
    if (!fact_named(check->facts, check->name))
        mark_skip(check, "its card does not report this");
    EACH_FACT (fact, check->facts, check->name) {
        const char *own = json_field(fact, "text");
        if (voters < 2)
            mark_skip(check, "no other card reports this");
        else if (streq(own, winner(vote, false)))
            mark_ok(check, "%s", own);
        else
            mark_fail(check, "set it alike on every host and on the switch, with mlnx_qos or dcb",
                      "%s has \"%s\", and the others \"%s\"", interface_of(fact), own,
                      winner(vote, false));
    }
}

void check_pcie(const struct check *check)
{
    EACH_FACT (link, check->facts, "link") {
        double width = fact_number(link, "current_link_width");
        double speed = fact_number(link, "current_link_speed");
        double full_width = fact_number(link, "max_link_width");
        double full_speed = fact_number(link, "max_link_speed");
        if (width <= 0 || speed <= 0 || full_width <= 0 || full_speed <= 0)
            mark_skip(check, "%s reports no PCIe link", interface_of(link));
        else if (width < full_width || speed < full_speed)
            mark_fail(check,
                      "power it off and on, update the firmware, or use another slot or port",
                      "%s has x%g at %g GT/s, and can do x%g at %g", interface_of(link), width,
                      speed, full_width, full_speed);
        else
            mark_ok(check, "%s has x%g at %g GT/s", interface_of(link), width, speed);
    }
}

void check_numa(const struct check *check)
{
    const json_t *link = fact_named(check->facts, "link");
    const char *place = json_field(link, "numa_node");

    if (!fact_named(check->facts, "gpu"))
        mark_skip(check, "it has no NVIDIA GPU");
    else if (fact_number(link, "numa_node") < 0)
        mark_skip(check, "%s reports no NUMA node", interface_of(link));
    else if (fact_where(check->facts, "gpu", "numa_node", place))
        mark_ok(check, "%s shares NUMA node %s with a GPU", interface_of(link), place);
    else
        mark_warn(check, "use a card or slot near a GPU; `nvidia-smi topo -m` shows them",
                  "%s is on NUMA node %s, which has no GPU", interface_of(link), place);
}
