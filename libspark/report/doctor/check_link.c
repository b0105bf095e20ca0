/* Checks of the storage network, and of the cards that it runs on. */
#include <inttypes.h>

#include "plan/node.h"
#include "report/doctor/checkup.h"

static const char *interface_of(const json_t *link)
{
    return json_field(link, "interface");
}

/* Skips the exam when there are no links to look at. */
static bool has_links(const struct exam *exam)
{
    if (!fact_named(exam->survey, "link"))
        exam_skip(exam, "it has no storage address");
    else if (FAILED_ANY(exam->checkup, exam->survey->host, "link"))
        exam_skip(exam, "it fails the check link");
    else
        return true;
    return false;
}

void check_link(const struct exam *exam)
{
    if (!fact_named(exam->survey, "link"))
        exam_skip(exam, "it has no storage address");
    EACH_FACT (link, exam->survey, "link") {
        const char *state = json_field(link, "operstate");
        if (!*interface_of(link))
            exam_fail(
                exam,
                "check the cable, without which a ConnectX-7 can vanish, and the address in netplan",
                "no interface has its storage address %s", json_field(link, "address"));
        else if (streq(state, "up") || streq(state, "unknown"))
            exam_ok(exam, "%s is up", interface_of(link));
        else
            exam_fail(exam, "check the cable and the switch's port", "%s is %s", interface_of(link),
                      state);
    }
    EACH_FACT (down, exam->survey, "member_down")
        exam_warn(exam, "check the cable and the switch's port", "%s, a member of %s, is down",
                  json_field(down, "member"), interface_of(down));
}

/* The commonest speed, or the higher of two, among a server's own links or the nodes'. */
static double usual_speed(const struct exam *exam)
{
    double usual = 0;
    size_t most = 0;
    AUTO_VOTE(vote);

    EACH (other, &exam->checkup->surveys)
        if (exam->survey->node ? other->node != NULL : other == exam->survey)
            EACH_FACT (link, other, "link")
                if (fact_number(link, "speed") > 0)
                    vote_cast(exam, &vote, json_field(link, "speed"));

    const char *speed;
    json_t *count;
    json_object_foreach (vote.counts, speed, count) {
        double value = (double)strtoll(speed, NULL, 10);
        size_t seen = (size_t)json_integer_value(count);
        if (seen > most || (seen == most && value > usual)) {
            most = seen;
            usual = value;
        }
    }
    return usual;
}

void check_link_speed(const struct exam *exam)
{
    static const char fix[] = "check the cable, and the speed and FEC of the switch's port";
    double required = exam->survey->node ? (double)exam_setting(exam, "doctor.link_speed") : 0;

    if (!has_links(exam))
        return;
    EACH_FACT (link, exam->survey, "link") {
        double speed = fact_number(link, "speed");
        if (speed <= 0)
            exam_skip(exam, "%s reports no speed", interface_of(link));
        else if (speed < required)
            exam_fail(exam, fix, "%s runs at %g Gb/s, and doctor.link_speed asks for %g",
                      interface_of(link), speed / 1000, required / 1000);
        else if (required == 0 && speed < usual_speed(exam))
            exam_warn(exam, fix, "%s runs at %g Gb/s, and its peers at %g", interface_of(link),
                      speed / 1000, usual_speed(exam) / 1000);
        else
            exam_ok(exam, "%s runs at %g Gb/s", interface_of(link), speed / 1000);
    }
}

/* Votes on the MTU of one target's network. The server votes first, and so settles a tie. */
static void vote_on_mtu(const struct exam *exam, const char *target, struct vote *vote)
{
    EACH (other, &exam->checkup->surveys) {
        const json_t *link = other->server ? fact_where(other, "link", "address", target)
                             : fact_where(other, "route", "target", target)
                                 ? fact_named(other, "link")
                                 : NULL;
        char recorded[24];
        (void)snprintf(recorded, sizeof(recorded), "%" PRId64, other->node ? other->node->mtu : 0);
        if (fact_number(link, "mtu") > 0)
            vote_cast(exam, vote, streq(recorded, "0") ? json_field(link, "mtu") : recorded);
    }
}

static void compare_mtu(const struct exam *exam, const json_t *link, const char *target)
{
    AUTO_VOTE(vote);

    vote_on_mtu(exam, target, &vote);
    if (vote.voters < 2)
        exam_skip(exam, "no other host on the network of %s answered", target);
    else if (streq(vote.winner, json_field(link, "mtu")))
        exam_ok(exam, "%s has MTU %s", interface_of(link), vote.winner);
    else
        exam_fail(exam, "set the same MTU on every host of the storage network, in netplan too",
                  "%s has MTU %s, and others on its network have %s", interface_of(link),
                  json_field(link, "mtu"), vote.winner);
}

void check_mtu(const struct exam *exam)
{
    const struct node *node = exam->survey->node;
    const json_t *own = fact_named(exam->survey, "link");

    if (!has_links(exam))
        return;
    if (!node) {
        EACH_FACT (link, exam->survey, "link")
            compare_mtu(exam, link, json_field(link, "address"));
    } else if (node->mtu && fact_number(own, "mtu") != (double)node->mtu) {
        exam_fail(exam, "run `sparklab apply`", "%s has MTU %s, and the records say %" PRId64,
                  interface_of(own), json_field(own, "mtu"), node->mtu);
    } else {
        EACH_FACT (route, exam->survey, "route")
            compare_mtu(exam, own, json_field(route, "target"));
    }
}

void check_path_mtu(const struct exam *exam)
{
    const char *mtu = json_field(fact_named(exam->survey, "link"), "mtu");

    EACH_FACT (route, exam->survey, "route") {
        const char *target = json_field(route, "target");
        if (fact_number(route, "large") == 0)
            exam_ok(exam, "packets of %s bytes reach %s", mtu, target);
        else if (exam_skip_if_explained(exam, target))
            continue;
        else if (fact_number(route, "large") < 0)
            exam_skip(exam, "ping, of iputils-ping, is not installed");
        else if (fact_number(route, "small") != 0)
            exam_skip(exam, "%s answers no ping", target);
        else
            exam_fail(exam, "raise the MTU of the switch ports on the way",
                      "small packets reach %s, but those of %s bytes do not", target, mtu);
    }
}

static bool wants_rdma(const struct model *model, const struct survey *survey)
{
    if (survey->server)
        return streq(survey->server->transport, "rdma");
    EACH (server, &model->servers)
        if (node_uses_rdma(survey->node, server))
            return true;
    return false;
}

static bool has_rdma_links(const struct exam *exam)
{
    if (wants_rdma(exam->checkup->model, exam->survey))
        return has_links(exam);
    exam_skip(exam, "it is set to use TCP");
    return false;
}

void check_rdma(const struct exam *exam)
{
    if (!has_rdma_links(exam))
        return;
    EACH_FACT (link, exam->survey, "link") {
        const char *device = json_field(link, "rdma");
        if (!*device)
            exam_fail(
                exam,
                "load its RDMA driver (mlx5_ib for ConnectX) and check `rdma link`, or set --transport tcp",
                "RDMA is set, but %s has no RDMA device", interface_of(link));
        else if (!streq(json_field(link, "rdma_state"), "ACTIVE"))
            exam_fail(exam, "check the cable, and `rdma link`", "the RDMA port of %s is %s", device,
                      json_field(link, "rdma_state"));
        else
            exam_ok(exam, "%s is active on %s", device, interface_of(link));
    }
}

/* For pfc, ecn and dscp, each of which is also the name of a fact. */
void check_alike(const struct exam *exam)
{
    AUTO_VOTE(vote);

    if (!has_rdma_links(exam))
        return;
    EACH (other, &exam->checkup->surveys)
        if (wants_rdma(exam->checkup->model, other))
            EACH_FACT (fact, other, exam->check)
                vote_cast(exam, &vote, json_field(fact, "text"));
    if (!fact_named(exam->survey, exam->check))
        exam_skip(exam, "its card does not report this");
    EACH_FACT (fact, exam->survey, exam->check) {
        const char *own = json_field(fact, "text");
        if (vote.voters < 2)
            exam_skip(exam, "no other card reports this");
        else if (streq(own, vote.winner))
            exam_ok(exam, "%s", own);
        else
            exam_fail(exam, "set it alike on every host and on the switch, with mlnx_qos or dcb",
                      "%s has \"%s\", and the others \"%s\"", interface_of(fact), own, vote.winner);
    }
}

void check_pcie(const struct exam *exam)
{
    if (!has_links(exam))
        return;
    EACH_FACT (link, exam->survey, "link") {
        double width = fact_number(link, "current_link_width");
        double speed = fact_number(link, "current_link_speed");
        double full_width = fact_number(link, "max_link_width");
        double full_speed = fact_number(link, "max_link_speed");
        if (width <= 0 || speed <= 0 || full_width <= 0 || full_speed <= 0)
            exam_skip(exam, "%s reports no PCIe link", interface_of(link));
        else if (width < full_width || speed < full_speed)
            exam_fail(exam, "power it off and on, update the firmware, or use another slot or port",
                      "%s has x%g at %g GT/s, and can do x%g at %g", interface_of(link), width,
                      speed, full_width, full_speed);
        else
            exam_ok(exam, "%s has x%g at %g GT/s", interface_of(link), width, speed);
    }
}

void check_numa(const struct exam *exam)
{
    const json_t *link = fact_named(exam->survey, "link");
    const char *place = json_field(link, "numa_node");

    if (!has_links(exam))
        return;
    if (!fact_named(exam->survey, "gpu"))
        exam_skip(exam, "it has no NVIDIA GPU");
    else if (fact_number(link, "numa_node") < 0)
        exam_skip(exam, "%s reports no NUMA node", interface_of(link));
    else if (fact_where(exam->survey, "gpu", "numa_node", place))
        exam_ok(exam, "%s shares NUMA node %s with a GPU", interface_of(link), place);
    else
        exam_warn(exam, "use a card or slot near a GPU; `nvidia-smi topo -m` shows them",
                  "%s is on NUMA node %s, which has no GPU", interface_of(link), place);
}
