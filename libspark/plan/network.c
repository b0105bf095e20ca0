/*
 * `netplan apply` can take every interface down. So netplan's file is for the next boot, and the
 * running interface is set with ip.
 */
#include "plan/network.h"

#include <inttypes.h>

#include "base/address.h"
#include "plan/node.h"
#include "steps/files.h"
#include "steps/programs.h"

#define NETPLAN_FILE "/etc/netplan/90-sparklab.yaml"
#define TRIAL_ROOT "/run/sparklab-netplan"
#define INTERFACES "/sys/class/net/"

enum {
    NETPLAN_SECONDS = 120,
    NMCLI_SECONDS = 20,
    /* A node's owner may be root, and its answers must not keep the controller busy. */
    UPPER_LIMIT = 64,
    ADDRESS_LIMIT = 20000,
};

static void want_interface(struct wanted *wanted, struct wanted_network *network,
                           const struct node *node)
{
    const struct wanted_file file = {"network", NETPLAN_FILE, .mode = 0600};
    AUTO_BUFFER(subnet);
    AUTO_BUFFER(mtu);

    if (!node->storage_interface || !node->storage_address) {
        want_file(wanted, file, NULL);
        return;
    }
    buffer_printf(&subnet, "%s/%" PRId64, node->storage_address, node->storage_prefix);
    if (node->mtu)
        buffer_printf(&mtu, "      mtu: %" PRId64 "\n", node->mtu);
    network->interface = wanted_text(wanted, node->storage_interface);
    network->subnet = wanted_buffer(wanted, &subnet);
    network->mtu = wanted_number(wanted, node->mtu);
    want_template(wanted, file, "config/netplan.yaml",
                  VALUES({"interface", network->interface}, {"address", network->subnet},
                         {"mtu", wanted_buffer(wanted, &mtu)}));
}

struct wanted_network want_network(struct wanted *wanted, const struct model *model,
                                   const struct node *node)
{
    struct wanted_network network = {
        .address = wanted_text(wanted, node->storage_address),
        .ways.items = wanted_allocate(wanted, model->servers.count, sizeof(struct wanted_way))};

    EACH (server, &model->servers) {
        const char *target = node->targets[position_in(&model->servers, server)];
        if (!target || !network.ways.items)
            continue;

        struct wanted_way *way = &network.ways.items[network.ways.count++];
        way->target = wanted_text(wanted, target);
        way->is_rdma = wanted_number(wanted, node_uses_rdma(node, server));
    }
    want_interface(wanted, &network, node);
    return network;
}

#define LIST_ADDRESSES WORDS("ip", "-o", "address", "show")

/* Whether the interface, or with NULL any, has an address that is written with this start. */
static bool has_address(struct plan *plan, const char *interface, const char *start)
{
    struct output listed = fact_run(plan, 0, NULL, LIST_ADDRESSES);
    struct pieces lines = plan_lines(plan, listed.out);

    if (listed.is_known && listed.status)
        (void)plan_refuse(plan, "cannot list its addresses: %s", listed.err);
    EACH (line, &lines) {
        struct pieces words = plan_words(plan, *line, " ");
        if ((!interface || streq(piece_at(words, 1), interface)) &&
            after_prefix(plan_text(plan, "%s ", piece_at(words, 3)), start))
            return true;
    }
    return false;
}

#define has_subnet(plan, interface, subnet)                                                        \
    has_address((plan), (interface), plan_text((plan), "%s ", (subnet)))
#define has_peer(plan, interface, peer)                                                            \
    has_address((plan), (interface), plan_text((plan), "%s/", (peer)))

static bool has_default_route(struct plan *plan, const char *interface)
{
    struct pieces ipv4 = plan_lines(plan, fact_file(plan, "/proc/net/route").text);
    struct pieces ipv6 = plan_lines(plan, fact_file(plan, "/proc/net/ipv6_route").text);

    EACH (line, &ipv4) {
        struct pieces route = plan_words(plan, *line, " \t");
        if (streq(piece_at(route, 0), interface) && streq(piece_at(route, 7), "00000000"))
            return true;
    }
    EACH (line, &ipv6) {
        struct pieces route = plan_words(plan, *line, " ");
        if (streq(piece_at(route, 9), interface) && streq(piece_at(route, 1), "00"))
            return true;
    }
    return false;
}

/* Or lies under it, as the port of a bridge, a bond or a VLAN does. */
static bool is_management_interface(struct plan *plan, const char *interface, const char *peer)
{
    const char *names[UPPER_LIMIT] = {interface};

    for (size_t next = 0, count = 1; next < count; next++) {
        struct files entries =
            fact_folder(plan, LOOK_ENTRY, plan_text(plan, INTERFACES "%s", names[next]));
        if (has_peer(plan, names[next], peer) || has_default_route(plan, names[next]))
            return true;
        EACH (entry, &entries) {
            if (!after_prefix(entry->name, "upper_"))
                continue;
            if (count == UPPER_LIMIT)
                return true;
            names[count++] = after_prefix(entry->name, "upper_");
        }
    }
    return false;
}

static bool overlaps_management(struct plan *plan, const char *subnet_text, const char *peer_text)
{
    struct address subnet;
    struct address peer;
    struct error ignored;

    return address_parse(subnet_text, &subnet, &ignored) == SPARK_OK &&
           address_parse(peer_text, &peer, &ignored) == SPARK_OK &&
           address_in_subnet(&peer, &subnet) && has_peer(plan, NULL, peer_text);
}

/* Gives true. */
static bool run_ip(struct plan *plan, const char *interface, const char *what,
                   const char *const *command)
{
    plan_change(plan, "%s: %s", interface, what);
    /* NetworkManager would take the address off again. */
    if (fact_exists(plan, "/run/NetworkManager"))
        plan_run(plan, plan_text(plan, "take %s from NetworkManager", interface), NMCLI_SECONDS + 5,
                 WORDS("timeout", plan_number(plan, NMCLI_SECONDS), "nmcli", "device", "set",
                       interface, "managed", "no"))
            ->may_fail = true;
    (void)plan_run(plan, plan_text(plan, "set %s on %s", what, interface), 0, command);
    return true;
}

static bool drop_address(struct plan *plan, const char *interface, const char *subnet)
{
    return has_subnet(plan, interface, subnet) &&
           run_ip(plan, interface, plan_text(plan, "no address %s", subnet),
                  WORDS("ip", "address", "del", subnet, "dev", interface));
}

/* The address in netplan's file before this run, or "". */
static const char *former_subnet(struct plan *plan)
{
    const char *start = strstr(fact_file(plan, NETPLAN_FILE).text, "addresses: [\"");

    return start ? piece_at(plan_columns(plan, start, '"'), 1) : "";
}

/* Gives whether there is a step. */
static bool set_running_interface(struct plan *plan, const struct wanted_network *network)
{
    const char *name = network->interface;
    const char *former = former_subnet(plan);
    const char *mtu = plan_number(plan, network->mtu);
    struct file mtu_file = fact_file(plan, plan_text(plan, INTERFACES "%s/mtu", name));
    struct file flags = fact_file(plan, plan_text(plan, INTERFACES "%s/flags", name));

    if (!flags.is_known)
        return false;

    bool changes = *former && !streq(former, network->subnet) && drop_address(plan, name, former);
    if (network->mtu && network->mtu != reported_number(mtu_file.text))
        changes = run_ip(plan, name, plan_text(plan, "MTU %s", mtu),
                         WORDS("ip", "link", "set", "dev", name, "mtu", mtu));
    if (!(strtoul(flags.text, NULL, 16) & 1))
        changes = run_ip(plan, name, "the link up", WORDS("ip", "link", "set", "dev", name, "up"));
    if (!has_subnet(plan, name, network->subnet))
        changes = run_ip(plan, name, plan_text(plan, "address %s", network->subnet),
                         WORDS("ip", "address", "add", network->subnet, "dev", name));
    return changes;
}

static void remove_trial(struct plan *plan)
{
    (void)plan_run(plan, "remove " TRIAL_ROOT, 0, WORDS("rm", "-rf", TRIAL_ROOT));
}

/* Tries the new file together with the site's, in a copy. */
static void vet_netplan(struct plan *plan, const char *staged, const void *data)
{
    const char *folder = TRIAL_ROOT "/etc/netplan";
    const char *file = TRIAL_ROOT NETPLAN_FILE;

    (void)data;
    remove_trial(plan);
    (void)plan_folder(plan, TRIAL_ROOT, 0700);
    (void)plan_folder(plan, TRIAL_ROOT "/etc", 0755);
    (void)plan_run(plan, "copy /etc/netplan", 0, WORDS("cp", "-aT", "/etc/netplan/", folder));
    (void)plan_run(plan, "copy the new netplan file", 0, WORDS("cp", "-p", staged, file));
    (void)plan_run(plan, "use the new netplan file", NETPLAN_SECONDS,
                   WORDS("netplan", "generate", "--root-dir", TRIAL_ROOT));
}

/* Gives whether there is a step. */
static bool put_file(struct plan *plan, struct wanted_file file)
{
    if (file_is_right(plan, &file))
        return false;
    (void)plan_file(plan, file, &(struct activation){.vet = vet_netplan});
    if (file.text) {
        /* Also after a failure: the site's files may hold secrets. */
        (void)plan_beside(plan, "trial");
        remove_trial(plan);
        (void)plan_beside(plan, NULL);
    }
    return true;
}

static bool may_set_interface(struct plan *plan, const struct wanted_network *network,
                              const char *peer)
{
    const char *name = network->interface;
    struct file folder = fact_path(plan, LOOK_STATUS, plan_text(plan, INTERFACES "%s", name));
    bool is_management = is_management_interface(plan, name, peer);
    bool has_netplan = fact_has_program(plan, "netplan");

    /* What follows may ask for its facts meanwhile. */
    if (plan_is_waiting(plan) || !plan_is_sound(plan))
        return plan_is_sound(plan);
    if (!S_ISDIR(folder.mode))
        return plan_refuse(plan, "it has no interface %s", name);
    if (is_management)
        return plan_refuse(plan, "%s is its management interface, which sparklab never changes",
                           name);
    if (overlaps_management(plan, network->subnet, peer))
        return plan_refuse(plan, "%s is on the management subnet, whose route it would take",
                           network->subnet);
    return has_netplan || plan_refuse(plan, "it has no netplan, so sparklab cannot set %s", name);
}

/* The word that follows `key`, or NULL. */
static const char *word_after(struct pieces words, const char *key)
{
    EACH (word, &words)
        if (streq(*word, key))
            return word[1];
    return NULL;
}

static void check_way(struct plan *plan, const struct wanted_network *network,
                      const struct wanted_way *way)
{
    struct output route = fact_run(plan, 0, NULL, WORDS("ip", "-o", "route", "get", way->target));
    struct pieces words = plan_words(plan, route.out, " \n");
    const char *interface = word_after(words, "dev");
    const char *source = word_after(words, "src");
    bool lacks_rdma = way->is_rdma && !fact_has_rdma_on(plan, interface ? interface : "");

    if (!route.is_known || !plan_is_sound(plan))
        return;
    if (route.status || !interface || !source)
        plan_problem(plan, "it has no route to the server's address %s", way->target);
    else if (!streq(source, network->address))
        plan_problem(plan, "it reaches %s from %s, not from its storage address %s", way->target,
                     source, network->address ? network->address : "");
    else if (lacks_rdma && !streq(interface, "lo"))
        plan_problem(
            plan,
            "RDMA is asked for, but %s has no RDMA device, so nothing will mount: mend that, or `sparklab node set --transport tcp`",
            interface);
}

static void add_address(struct plan *plan, strings *addresses, const char *start, size_t length)
{
    if (length < ADDRESS_TEXT_SIZE + 4 && addresses->count <= ADDRESS_LIMIT)
        PLAN_TRY(plan, strings_addf(addresses, plan->error, "%.*s", (int)length, start));
}

/* The kernel's tables have them also for an interface that is down. */
static void add_running_addresses(struct plan *plan, strings *addresses, const char *trie,
                                  const char *ipv6)
{
    struct pieces lines = plan_lines(plan, trie);
    const char *leaf = "";

    EACH (line, &lines) {
        const char *text = *line + strspn(*line, " ");
        if (after_prefix(text, "|-- "))
            leaf = after_prefix(text, "|-- ");
        else if (after_prefix(text, "/32 host LOCAL"))
            add_address(plan, addresses, leaf, strlen(leaf));
    }
    lines = plan_lines(plan, ipv6);
    EACH (line, &lines) {
        AUTO_BUFFER(address);
        for (size_t i = 0; i < 32 && strspn(*line, "0123456789abcdef") == 32; i += 4)
            buffer_printf(&address, "%s%.4s", i ? ":" : "", *line + i);
        add_address(plan, addresses, plan_keep(plan, &address), address.length);
    }
}

static void add_ports(struct plan *plan, strings *ports, const char *listed)
{
    struct pieces lines = plan_lines(plan, listed);

    for (size_t i = 0; i < lines.count && i < ADDRESS_LIMIT; i++) {
        struct pieces words = plan_words(plan, lines.items[i], " /");
        PLAN_TRY(plan, strings_addf(ports, plan->error, "%.64s %.15s", piece_at(words, 3),
                                    piece_at(words, 1)));
    }
}

/* Whatever looks like ADDRESS/PREFIX counts. */
static void add_netplan_addresses(struct plan *plan, strings *addresses, const char *yaml)
{
    while (*yaml) {
        size_t length = strspn(yaml, "0123456789abcdefABCDEF.:");
        size_t digits = length && yaml[length] == '/' ? strspn(yaml + length + 1, "0123456789") : 0;
        if (digits)
            add_address(plan, addresses, yaml, length += 1 + digits);
        yaml += length ? length : *yaml == '#' ? strcspn(yaml, "\n") : 1;
    }
}

/* Exports go by address, so sparklab must know those that the node has, or gets at its next boot.
 */
static void find_addresses(struct plan *plan, bool is_listed_anyway, struct findings *findings)
{
    (void)plan_group(plan, "addresses", NULL);

    struct file trie = fact_file(plan, "/proc/net/fib_trie");
    struct file ipv6 = fact_file(plan, "/proc/net/if_inet6");
    struct files netplan = fact_folder(plan, LOOK_TEXT, "/etc/netplan");
    struct file routes = fact_file(plan, "/proc/net/route");
    /* No file says which port has an address. But the routes change when it moves to another. */
    const char *basis = plan_text(plan, "%s%s%s", trie.text, ipv6.text, routes.text);
    struct output listed = is_listed_anyway
                               ? fact_run(plan, 0, NULL, LIST_ADDRESSES)
                               : fact_run_once(plan, "ports", basis, 0, LIST_ADDRESSES);
    if (plan_is_waiting(plan) || !plan_is_sound(plan))
        return;
    add_ports(plan, &findings->ports, listed.out);
    add_running_addresses(plan, &findings->addresses, trie.text, ipv6.text);
    EACH (file, &netplan)
        if (*file->name != '.' && streq(strrchr(file->name, '.'), ".yaml"))
            add_netplan_addresses(plan, &findings->addresses, file->text);
    findings->has_addresses = trie.exists && findings->addresses.count <= ADDRESS_LIMIT;
    strings_sort_unique(&findings->addresses);
}

void observe_addresses(struct plan *plan, struct findings *findings)
{
    find_addresses(plan, false, findings);
}

/* What was observed before a change says nothing about the ways and the addresses after it. */
static bool must_look_again(struct plan *plan, bool changes)
{
    return changes && !plan_is_waiting(plan) && plan_is_sound(plan) &&
           (plan_look_again(plan) || plan->only_looks);
}

void plan_network(struct plan *plan, const struct wanted *wanted,
                  const struct wanted_network *network, const struct order *order,
                  struct findings *findings)
{
    const struct wanted_file *file = wanted_file_at(wanted, NETPLAN_FILE);
    bool changes = false;

    (void)plan_group(plan, "network", NULL);
    if (!network->interface) {
        changes = put_file(plan, *file);
    } else if (may_set_interface(plan, network, order->peer_address)) {
        changes = put_file(plan, *file);
        changes |= set_running_interface(plan, network);
    }
    if (must_look_again(plan, changes))
        return;
    (void)plan_group(plan, "network", "ways");
    /* All link-local ports share one subnet, and a reboot can change which of them has its route.
     */
    EACH (way, &network->ways)
        if (way->is_rdma || network->interface || after_prefix(way->target, "169.254."))
            check_way(plan, network, way);
    find_addresses(plan, network->interface != NULL, findings);
}

void plan_no_network(struct plan *plan, const struct wanted *wanted,
                     const struct wanted_network *network, const struct order *order,
                     struct findings *findings)
{
    struct wanted_file file = *wanted_file_at(wanted, NETPLAN_FILE);

    (void)plan_group(plan, "network", NULL);
    if (network->interface && streq(former_subnet(plan), network->subnet) &&
        !is_management_interface(plan, network->interface, order->peer_address))
        (void)drop_address(plan, network->interface, network->subnet);
    file.text = NULL;
    if (!must_look_again(plan, put_file(plan, file)))
        observe_addresses(plan, findings);
}
