/* Active Directory's identifiers: GUIDs, SIDs, and the uids that SSSD makes of SIDs. */
#pragma once

#include <lber.h>

#include "base/settings.h"

enum {
    GUID_SIZE = 16,
    GUID_TEXT_SIZE = 37,
    SID_TEXT_SIZE = 192,
};

/* Each of these is false for a value that is missing or malformed. */
bool guid_format(const struct berval *value, char text[GUID_TEXT_SIZE]);
bool guid_parse(const char *text, unsigned char bytes[GUID_SIZE]);
bool sid_format(const struct berval *value, char text[SID_TEXT_SIZE]);
/* The SID with another RID in the same domain. */
bool sid_with_rid(const char *sid, int64_t rid, char text[SID_TEXT_SIZE]);

struct sss_idmap_ctx;

/* Close the map after a failure too. */
spark_status sid_map_open(const struct settings *settings, struct sss_idmap_ctx **map,
                          struct error *error);
void sid_map_close(struct sss_idmap_ctx **map);
bool sid_map_id(struct sss_idmap_ctx *map, const char *sid, int64_t *id);
