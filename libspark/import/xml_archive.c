#include "import/xml_archive.h"

#include <expat.h>
#include <zip.h>

enum {
    DEPTH_LIMIT = 100
};

struct visit {
    XML_Parser parser;
    const struct xml_visitor *visitor;
    void *data;
    struct buffer text;
    int depth;
    struct error *error;
    spark_status status;
};

static spark_status damaged(const char *cause, struct error *error)
{
    return fail(error, BAD_FILE, "the workbook is damaged (%s); download or save it again", cause);
}

static spark_status too_large(struct error *error)
{
    return fail(error, TOO_LARGE, "unpacked, it is larger than the limit of 50M");
}

static const char *local_name(const char *name)
{
    const char *colon = strchr(name, ':');

    return colon ? colon + 1 : name;
}

const char *xml_attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (streq(local_name(attributes[0]), name))
            return attributes[1];
    return "";
}

static void settle(struct visit *visit, spark_status status)
{
    visit->status = status;
    buffer_truncate(&visit->text, 0);
    if (status != SPARK_OK)
        (void)XML_StopParser(visit->parser, XML_FALSE);
}

static void on_open(void *data, const char *name, const char **attributes)
{
    struct visit *visit = data;

    if (visit->status != SPARK_OK)
        return;
    if (++visit->depth > DEPTH_LIMIT)
        settle(visit, damaged("its XML is nested too deeply", visit->error));
    else
        settle(visit,
               visit->visitor->open(visit->data, local_name(name), attributes, visit->error));
}

static void on_close(void *data, const char *name)
{
    struct visit *visit = data;

    visit->depth--;
    if (visit->status != SPARK_OK || !visit->visitor->close)
        return;
    if (visit->text.failed)
        settle(visit, fail_memory(visit->error));
    else
        settle(visit, visit->visitor->close(visit->data, local_name(name),
                                            buffer_text(&visit->text), visit->error));
}

static void on_text(void *data, const char *text, int length)
{
    buffer_add_bytes(&((struct visit *)data)->text, text, (size_t)length);
}

static void on_document_type(void *data, const char *name, const char *system, const char *public,
                             int has_subset)
{
    struct visit *visit = data;

    (void)name, (void)system, (void)public, (void)has_subset;
    settle(visit, damaged("it declares a document type", visit->error));
}

/* The size that an archive declares may be a lie, so the bytes are counted as they come. */
static spark_status feed(struct xml_archive *archive, zip_file_t *file, struct visit *visit)
{
    char chunk[65536];
    zip_int64_t count;

    do {
        count = zip_fread(file, chunk, sizeof(chunk));
        if (count < 0)
            return damaged(zip_file_strerror(file), visit->error);
        if ((size_t)count > archive->room)
            return too_large(visit->error);
        archive->room -= (size_t)count;
        if (XML_Parse(visit->parser, chunk, (int)count, count == 0) != XML_STATUS_OK) {
            TRY(visit->status);
            return damaged(XML_ErrorString(XML_GetErrorCode(visit->parser)), visit->error);
        }
    } while (count);
    return visit->status;
}

spark_status xml_archive_visit(struct xml_archive *archive, const char *part,
                               const struct xml_visitor *visitor, void *data, struct error *error)
{
    struct visit visit = {.visitor = visitor, .data = data, .error = error};
    zip_stat_t about;

    if (zip_stat(archive->zip, part, ZIP_FL_NOCASE, &about) == 0 && about.size > archive->room)
        return too_large(error);

    zip_file_t *file = zip_fopen(archive->zip, part, ZIP_FL_NOCASE);
    if (!file)
        return damaged(zip_strerror(archive->zip), error);
    visit.parser = XML_ParserCreate(NULL);
    if (visit.parser) {
        XML_SetUserData(visit.parser, &visit);
        XML_SetElementHandler(visit.parser, on_open, on_close);
        XML_SetCharacterDataHandler(visit.parser, on_text);
        XML_SetStartDoctypeDeclHandler(visit.parser, on_document_type);
    }

    spark_status status = visit.parser ? feed(archive, file, &visit) : fail_memory(error);
    XML_ParserFree(visit.parser);
    buffer_free(&visit.text);
    (void)zip_fclose(file); /* Repeats any error of the reading. */
    return status;
}

bool xml_archive_has(const struct xml_archive *archive, const char *part)
{
    return zip_name_locate(archive->zip, part, ZIP_FL_NOCASE) >= 0;
}

spark_status xml_archive_open(const struct buffer *bytes, size_t limit, struct xml_archive *archive,
                              struct error *error)
{
    CLEANUP(zip_error_fini) zip_error_t cause;

    zip_error_init(&cause);
    zip_source_t *source = zip_source_buffer_create(bytes->data, bytes->length, 0, &cause);
    archive->room = limit;
    archive->zip = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    if (archive->zip)
        return SPARK_OK;
    zip_source_free(source);
    return damaged(zip_error_strerror(&cause), error);
}

void xml_archive_close(struct xml_archive *archive)
{
    if (archive->zip)
        zip_discard(archive->zip);
    archive->zip = NULL;
}
