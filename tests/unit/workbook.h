/* Builds a small Excel workbook from the XML of its rows. */
#pragma once

#include <zip.h>

#include "base/buffer.h"

static inline void workbook_add(zip_t *zip, const char *name, const char *format, ...) PRINTF(3);

static inline void workbook_add(zip_t *zip, const char *name, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);

    zip_source_t *source = zip_source_buffer(zip, text.data, text.length, 1);
    zip_int64_t index = source && !text.failed ? zip_file_add(zip, name, source, 0) : -1;
    if (index < 0 || zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_DEFLATE, 1) != 0)
        abort();
}

struct workbook_parts {
    const char *first, *second; /* the <row> elements of two sheets */
    const char *shared;         /* <si> elements */
    const char *prolog;         /* what precedes the first sheet's root */
    bool first_is_hidden;
};

/* Cell style 1 shows numbers as 00000000. */
static inline void workbook_build(struct workbook_parts parts, struct buffer *out)
{
    zip_source_t *source = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_TRUNCATE, NULL) : NULL;
    char chunk[4096];

    if (!zip)
        abort();
    zip_source_keep(source);
    workbook_add(zip, "xl/workbook.xml",
                 "<workbook><sheets><sheet name='One' r:id='a' state='%s'/>"
                 "<sheet name='Two' r:id='b'/></sheets></workbook>",
                 parts.first_is_hidden ? "hidden" : "visible");
    workbook_add(zip, "xl/_rels/workbook.xml.rels",
                 "<Relationships><Relationship Id='b' Target='/xl/2.xml'/>"
                 "<Relationship Id='a' Target='1.xml'/>"
                 "<Relationship Id='c' Type='x/sharedStrings' Target='s.xml'/></Relationships>");
    workbook_add(zip, "xl/styles.xml",
                 "<styleSheet><numFmt numFmtId='164' formatCode='00000000'/>"
                 "<cellXfs><xf numFmtId='0'/><xf numFmtId='164'/></cellXfs></styleSheet>");
    workbook_add(zip, "xl/s.xml", "<sst>%s</sst>", parts.shared ? parts.shared : "");
    workbook_add(zip, "xl/1.xml", "%s<x:worksheet>%s</x:worksheet>",
                 parts.prolog ? parts.prolog : "", parts.first ? parts.first : "");
    workbook_add(zip, "xl/2.xml", "<worksheet>%s</worksheet>", parts.second ? parts.second : "");
    if (zip_close(zip) != 0 || zip_source_open(source) != 0)
        abort();
    for (zip_int64_t count; (count = zip_source_read(source, chunk, sizeof(chunk))) > 0;)
        buffer_add_bytes(out, chunk, (size_t)count);
    zip_source_free(source);
}
