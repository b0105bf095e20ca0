/* The XML parts of a zip archive, within one limit on their unpacked size. */
#pragma once

#include "base/buffer.h"

struct xml_archive {
    struct zip *zip;
    size_t room; /* the bytes that may still be unpacked */
};

/* Names come without their namespace prefix. */
struct xml_callbacks {
    spark_status (*open)(void *data, const char *name, const char **attributes,
                         struct error *error);
    /* `text` is what came since the last tag. May be NULL. */
    spark_status (*close)(void *data, const char *name, const char *text, struct error *error);
};

/* The bytes must outlive the archive. */
spark_status xml_archive_open(const struct buffer *bytes, size_t limit, struct xml_archive *archive,
                              struct error *error);
bool xml_archive_has(const struct xml_archive *archive, const char *part);
/* A part with a document type is refused, so no entity is ever expanded. */
spark_status xml_archive_parse(struct xml_archive *archive, const char *part,
                               const struct xml_callbacks *callbacks, void *data,
                               struct error *error);
void xml_archive_close(struct xml_archive *archive);

/* "" for one that is missing. */
const char *xml_attribute(const char **attributes, const char *name);
