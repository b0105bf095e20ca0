/* A model with the users ada, bob and cy, one export, and one node that is open to all three. */
#pragma once

#include "store/model.h"
#include "unit.h"

enum {
    ADA,
    BOB,
    CY,
    USER_COUNT,
};

struct small_lab {
    struct model model;
    struct user users[USER_COUNT];
    struct server server;
    struct export export;
    struct node node;
    struct owner owner;
    struct node_users node_users;
    struct reach reach;
};

static struct error error;

static inline void small_lab_free(struct small_lab *lab)
{
    bitset_free(&lab->node_users.users);
    bitset_free(&lab->model.active);
    bitset_free(&lab->export.readers);
    bitset_free(&lab->export.writers);
}

#define SMALL_LAB(name, owner)                                                                     \
    AUTO(small_lab, name);                                                                         \
    small_lab_fill(&(name), (owner))
#define NO_OWNER (-1)

/* With an owner, the node is theirs alone. */
static inline void small_lab_fill(struct small_lab *lab, int owner)
{
    static const char *const logins[] = {"ada", "bob", "cy"};

    lab->model = (struct model){
        .time = 1000,
        .login_gid = 500,
        .users = {lab->users, USER_COUNT},
        .servers = {&lab->server, 1},
        .exports = {&lab->export, 1},
        .nodes = {&lab->node, 1},
    };
    lab->server.host = (struct host){.id = 1, .is_server = true, .name = "store"};
    lab->export = (struct export){
        .id = 1, .name = "data", .server = &lab->server, .reader_gid = 501, .writer_gid = 502};
    lab->node = (struct node){.host = {.id = 2, .name = "spark1"}, .users = &lab->node_users};
    lab->node_users.exports = &lab->reach;
    assert_ok(bitset_init(&lab->node_users.users, USER_COUNT, &error));
    assert_ok(bitset_init(&lab->model.active, USER_COUNT, &error));
    assert_ok(bitset_init(&lab->export.readers, USER_COUNT, &error));
    assert_ok(bitset_init(&lab->export.writers, USER_COUNT, &error));
    for (int i = 0; i < USER_COUNT; i++) {
        lab->users[i] = (struct user){.id = i + 1,
                                      .uid = 100 + i,
                                      .login = logins[i],
                                      .state = "active",
                                      .server = &lab->server};
        bitset_add(&lab->model.active, (size_t)i);
        if (owner == NO_OWNER || owner == i)
            bitset_add(&lab->node_users.users, (size_t)i);
    }
    if (owner == NO_OWNER)
        return;
    lab->owner.user = &lab->users[owner];
    lab->node.owners.items = &lab->owner;
    lab->node.owners.count = 1;
}
