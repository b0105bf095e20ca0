/* Checks of the storage network, and of the cards that it runs on. */
#include <inttypes.h>

#include "plan/node.h"
#include "report/doctor/doctor.h"

/* How often each value was seen. A value is a text or a number. */
struct choice {
    const char *text;
    int64_t number;
    size_t count;
};

struct vote {
    VECTOR(struct choice) choices;
    size_t voters;
};

static void vote_free(struct vote *vote)
{
    free(vote->choices.items);
}

static void vote_cast(const struct check *check, struct vote *vote, const char *text,
                      int64_t number)
{
    vote->voters++;
    EACH (choice, &vote->choices) {
        if (choice->number == number && streq(choice->text, text)) {
            choice->count++;
            return;
        }
    }
    (void)doctor_try(
        check, vector_add(&vote->choices, &check->lab->error, (struct choice){text, number, 1}));
}

/* Of equals, the first that was seen, or else the highest number. */
static struct choice winner(const struct vote *vote, bool prefers_highest)
{
    struct choice best = {.text = ""};

    EACH (choice, &vote->choices)
        if (choice->count + (prefers_highest && choice->number > best.number) > best.count)
            best = *choice;
    return best;
}

void check_link(const struct check *check)
{
    EACH (link, &check->facts->links) {
        const char *state = link->state;
        if (!*link->interface)
            mark_fail(
                check,
                "check the cable, without which a ConnectX-7 can vanish, and the address in netplan",
                "no interface has its storage address %s", link->address);
        else if (streq(state, "up") || streq(state, "unknown"))
            mark_ok(check, "%s is up", link->interface);
        else
            mark_fail(check, "check the cable and the switch's port", "%s is %s", link->interface,
                      state);
        EACH (member, &link->members_down)
            mark_warn(check, "check the cable and the switch's port", "%s, a member of %s, is down",
                      member->name, member->bond);
    }
}

/* The commonest speed, or the higher of two, among a server's own links or the nodes'. */
static double usual_speed(const struct check *check)
{
    AUTO(vote, vote);

    EACH (other, &check->doctor->hosts)
        if (check->facts->node ? other->node != NULL : other == check->facts)
            EACH (link, &other->links)
                if (link->speed > 0)
                    vote_cast(check, &vote, "", link->speed);
    return (double)winner(&vote, true).number;
}

void check_link_speed(const struct check *check)
{
    static const char fix[] = "check the cable, and the speed and FEC of the switch's port";
    double required = check->facts->node ? (double)doctor_setting(check, "doctor.link_speed") : 0;

    EACH (link, &check->facts->links) {
        double speed = (double)link->speed;
        if (speed <= 0)
            mark_skip(check, "%s reports no speed", link->interface);
        else if (speed < required)
            mark_fail(check, fix, "%s runs at %g Gb/s, and doctor.link_speed asks for %g",
                      link->interface, speed / 1000, required / 1000);
        else if (required == 0 && speed < usual_speed(check))
            mark_warn(check, fix, "%s runs at %g Gb/s, and its peers at %g", link->interface,
                      speed / 1000, usual_speed(check) / 1000);
        else
            mark_ok(check, "%s runs at %g Gb/s", link->interface, speed / 1000);
    }
}

/* The hosts on the target's network vote. The server is first, and so breaks a tie. */
static void compare_mtu(const struct check *check, const struct link *link, const char *target)
{
    AUTO(vote, vote);

    EACH (other, &check->doctor->hosts) {
        const struct link *theirs = other->server             ? link_at(other, target)
                                    : route_to(other, target) ? other->links.items
                                                              : NULL;
        if (theirs && theirs->mtu > 0)
            vote_cast(check, &vote, "",
                      other->node && other->node->mtu ? other->node->mtu : theirs->mtu);
    }

    int64_t usual = winner(&vote, false).number;
    if (vote.voters < 2)
        mark_skip(check, "no other host on the network of %s answered", target);
    else if (link->mtu == usual)
        mark_ok(check, "%s has MTU %" PRId64, link->interface, usual);
    else
        mark_fail(check, "set the same MTU on every host of the storage network, in netplan too",
                  "%s has MTU %" PRId64 ", and others on its network have %" PRId64,
                  link->interface, link->mtu, usual);
}

void check_mtu(const struct check *check)
{
    const struct node *node = check->facts->node;
    const struct link *own = check->facts->links.items;

    if (!node) {
        EACH (link, &check->facts->links)
            compare_mtu(check, link, link->address);
    } else if (node->mtu && own->mtu != node->mtu) {
        mark_fail(check, "run `sparklab apply`",
                  "%s has MTU %" PRId64 ", and the records say %" PRId64, own->interface, own->mtu,
                  node->mtu);
    } else {
        EACH (route, &check->facts->routes)
            compare_mtu(check, own, route->target);
    }
}

void check_path_mtu(const struct check *check)
{
    int64_t mtu = check->facts->links.count ? check->facts->links.items->mtu : -1;

    EACH (route, &check->facts->routes) {
        const char *target = route->target;
        if (route->large_ping == 0)
            mark_ok(check, "packets of %" PRId64 " bytes reach %s", mtu, target);
        else if (skip_if_explained(check, target))
            continue;
        else if (route->large_ping < 0)
            mark_skip(check, "ping, of iputils-ping, is not installed");
        else if (route->small_ping != 0)
            mark_skip(check, "%s answers no ping", target);
        else
            mark_fail(check, "raise the MTU of the switch ports on the way",
                      "small packets reach %s, but those of %" PRId64 " bytes do not", target, mtu);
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
    EACH (link, &check->facts->links) {
        const char *device = link->rdma_device;
        if (!*device)
            mark_fail(
                check,
                "load its RDMA driver (mlx5_ib for ConnectX) and check `rdma link`, or set --transport tcp",
                "RDMA is set, but %s has no RDMA device", link->interface);
        else if (!streq(link->rdma_state, "ACTIVE"))
            mark_fail(check, "check the cable, and `rdma link`", "the RDMA port of %s is %s",
                      device, link->rdma_state);
        else
            mark_ok(check, "%s is active on %s", device, link->interface);
    }
}

static void check_alike(const struct check *check, enum qos setting)
{
    AUTO(vote, vote);
    bool is_reported = false;

    EACH (other, &check->doctor->hosts)
        EACH (link, &other->links)
            if (link->qos[setting] && wants_rdma(check->model, other))
                vote_cast(check, &vote, link->qos[setting], 0);
    EACH (link, &check->facts->links) {
        const char *own = link->qos[setting];
        if (!own)
            continue;
        is_reported = true;
        if (vote.voters < 2)
            mark_skip(check, "no other card reports this");
        else if (streq(own, winner(&vote, false).text))
            mark_ok(check, "%s", own);
        else
            mark_fail(check, "set it alike on every host and on the switch, with mlnx_qos or dcb",
                      "%s has \"%s\", and the others \"%s\"", link->port, own,
                      winner(&vote, false).text);
    }
    if (!is_reported)
        mark_skip(check, "its card does not report this");
}

void check_pfc(const struct check *check)
{
    check_alike(check, QOS_PFC);
}

void check_ecn(const struct check *check)
{
    check_alike(check, QOS_ECN);
}

void check_dscp(const struct check *check)
{
    check_alike(check, QOS_DSCP);
}

void check_pcie(const struct check *check)
{
    EACH (link, &check->facts->links) {
        double width = link->pcie.width;
        double speed = link->pcie.speed;
        double full_width = link->best_pcie.width;
        double full_speed = link->best_pcie.speed;
        if (width <= 0 || speed <= 0 || full_width <= 0 || full_speed <= 0)
            mark_skip(check, "%s reports no PCIe link", link->interface);
        else if (width < full_width || speed < full_speed)
            mark_fail(check,
                      "power it off and on, update the firmware, or use another slot or port",
                      "%s has x%g at %g GT/s, and can do x%g at %g", link->interface, width, speed,
                      full_width, full_speed);
        else
            mark_ok(check, "%s has x%g at %g GT/s", link->interface, width, speed);
    }
}

void check_numa(const struct check *check)
{
    const struct link *link = check->facts->links.items;
    bool is_near = false;

    EACH (gpu, &check->facts->gpus)
        is_near |= gpu->numa_node == link->numa_node;
    if (!check->facts->gpus.count)
        mark_skip(check, "it has no NVIDIA GPU");
    else if (link->numa_node < 0)
        mark_skip(check, "%s reports no NUMA node", link->interface);
    else if (is_near)
        mark_ok(check, "%s shares NUMA node %" PRId64 " with a GPU", link->interface,
                link->numa_node);
    else
        mark_warn(check, "use a card or slot near a GPU; `nvidia-smi topo -m` shows them",
                  "%s is on NUMA node %" PRId64 ", which has no GPU", link->interface,
                  link->numa_node);
}
