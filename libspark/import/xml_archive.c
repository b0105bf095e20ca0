#include "import/xml_archive.h"

#include <expat.h>
#include <zip.h>

enum {
    DEPTH_LIMIT = 100
};

struct parsing {
    XML_Parser parser;
    const struct xml_callbacks *callbacks;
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

static void end_tag(struct parsing *parsing, spark_status status)
{
    parsing->status = status;
    buffer_truncate(&parsing->text, 0);
    if (status != SPARK_OK)
        (void)XML_StopParser(parsing->parser, XML_FALSE);
}

static void on_open(void *data, const char *name, const char **attributes)
{
    struct parsing *parsing = data;

    if (parsing->status != SPARK_OK)
        return;
    if (++parsing->depth > DEPTH_LIMIT)
        end_tag(parsing, damaged("its XML is nested too deeply", parsing->error));
    else
        end_tag(parsing, parsing->callbacks->open(parsing->data, local_name(name), attributes,
                                                  parsing->error));
}

static void on_close(void *data, const char *name)
{
    struct parsing *parsing = data;

    parsing->depth--;
    if (parsing->status != SPARK_OK || !parsing->callbacks->close)
        return;
    if (parsing->text.failed)
        end_tag(parsing, fail_memory(parsing->error));
    else
        end_tag(parsing, parsing->callbacks->close(parsing->data, local_name(name),
                                                   buffer_text(&parsing->text), parsing->error));
}

static void on_text(void *data, const char *text, int length)
{
    buffer_add_bytes(&((struct parsing *)data)->text, text, (size_t)length);
}

static void on_document_type(void *data, const char *name, const char *system, const char *public,
                             int has_subset)
{
    struct parsing *parsing = data;

    (void)name, (void)system, (void)public, (void)has_subset;
    end_tag(parsing, damaged("it declares a document type", parsing->error));
}

/* The size that an archive declares may be a lie, so the bytes are counted as they come. */
static spark_status feed(struct xml_archive *archive, zip_file_t *file, struct parsing *parsing)
{
    char chunk[65536];
    zip_int64_t count;

    do {
        count = zip_fread(file, chunk, sizeof(chunk));
        if (count < 0)
            return damaged(zip_file_strerror(file), parsing->error);
        if ((size_t)count > archive->room)
            return too_large(parsing->error);
        archive->room -= (size_t)count;
        if (XML_Parse(parsing->parser, chunk, (int)count, count == 0) != XML_STATUS_OK) {
            TRY(parsing->status);
            return damaged(XML_ErrorString(XML_GetErrorCode(parsing->parser)), parsing->error);
        }
    } while (count);
    return parsing->status;
}

spark_status xml_archive_parse(struct xml_archive *archive, const char *part,
                               const struct xml_callbacks *callbacks, void *data,
                               struct error *error)
{
    struct parsing parsing = {.callbacks = callbacks, .data = data, .error = error};
    zip_stat_t about;

    if (zip_stat(archive->zip, part, ZIP_FL_NOCASE, &about) == 0 && about.size > archive->room)
        return too_large(error);

    zip_file_t *file = zip_fopen(archive->zip, part, ZIP_FL_NOCASE);
    if (!file)
        return damaged(zip_strerror(archive->zip), error);
    parsing.parser = XML_ParserCreate(NULL);
    if (parsing.parser) {
        XML_SetUserData(parsing.parser, &parsing);
        XML_SetElementHandler(parsing.parser, on_open, on_close);
        XML_SetCharacterDataHandler(parsing.parser, on_text);
        XML_SetStartDoctypeDeclHandler(parsing.parser, on_document_type);
    }

    spark_status status = parsing.parser ? feed(archive, file, &parsing) : fail_memory(error);
    XML_ParserFree(parsing.parser);
    buffer_free(&parsing.text);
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
