/* The options of an entry in exports(5). */
#pragma once

#include "import/exports_file.h"

enum {
    EXPORTS_WORD_SIZE = 512, /* exportfs takes no longer client with its options */
    FLAVOUR_LIMIT = 5,
};

/* Holds no pointer to free, so that a line's defaults are copied to its clients by assignment. */
struct exports_options {
    unsigned switches;
    struct flavour {
        const char *name;
        unsigned switches;
    } flavours[FLAVOUR_LIMIT];
    size_t flavour_count;
    int anonuid, anongid;
    char fsid[16];
    char uuid[EXPORTS_WORD_SIZE];
    char mountpoint[EXPORTS_WORD_SIZE]; /* this and the next two: the whole option */
    char location[EXPORTS_WORD_SIZE];
    char transport[EXPORTS_WORD_SIZE];
};

#define EXPORTS_DEFAULTS ((struct exports_options){.anonuid = 65534, .anongid = 65534})

/* Applies a list such as rw,sec=krb5, which it cuts up. */
spark_status exports_options_apply(struct exports_options *options, char *list,
                                   struct error *error);
/* Fills the entry's options and the flags that follow from them. */
spark_status exports_options_describe(const struct exports_options *options,
                                      struct exports_entry *entry, struct error *error);
