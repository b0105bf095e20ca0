#include "import_support.h"
#include "workbook.h"

#include <iconv.h>

#include "import/roster.h"

#define TEXT(text) "<c t='inlineStr'><is><t>" text "</t></is></c>"
#define LIST(login) "<row>" TEXT("login") "</row><row>" TEXT(login) "</row>"

static struct error error;
static struct input file;
static char people[200]; /* the last reading, as line:login:id:name; for each */

static spark_status read_bytes(const void *bytes, size_t length)
{
    AUTO(roster, roster);
    AUTO_BUFFER(text);

    TRY(roster_read(input_bytes(&file, bytes, length), &(struct roster_options){0}, &roster,
                    &error));
    EACH (entry, &roster.entries)
        buffer_printf(&text, "%zu:%s:%s:%s;", entry->line, entry->login, entry->student_id,
                      entry->name);
    assert_true(snprintf(people, sizeof(people), "%s", buffer_text(&text)) > 0);
    return SPARK_OK;
}

static spark_status read_text(const char *text)
{
    return read_bytes(text, strlen(text));
}

static spark_status read_workbook(struct workbook_parts parts)
{
    AUTO_BUFFER(bytes);

    workbook_build(parts, &bytes);
    return read_bytes(bytes.data, bytes.length);
}

TEST(every_separator_in_every_encoding)
{
    static const char *const encodings[][2] = {{"UTF-8", ""},          {"UTF-8", "\ufeff"},
                                               {"UTF-16LE", "\ufeff"}, {"UTF-16BE", "\ufeff"},
                                               {"UTF-32LE", "\ufeff"}, {"CP1252", ""}};

    for (const char *separator = ",;\t|"; *separator; separator++) {
        for (size_t i = 0; i < ARRAY_SIZE(encodings); i++) {
            AUTO_BUFFER(text);
            char bytes[400];
            buffer_add(&text, encodings[i][1]);
            buffer_printf(&text, "Fall, 2026; all\r\n\r\nName%cID%cLogin\r\n\"Núñez, José\"%c%cjn",
                          *separator, *separator, *separator, *separator);

            iconv_t converter = iconv_open(encodings[i][0], "UTF-8");
            char *in = text.data;
            char *out = bytes;
            size_t left = text.length;
            size_t room = sizeof(bytes);
            assert_int_equal(iconv(converter, &in, &left, &out, &room), 0);
            assert_int_equal(iconv_close(converter), 0);
            assert_ok(read_bytes(bytes, sizeof(bytes) - room));
            assert_string_equal(people, "4:jn::José Núñez;");
        }
    }
    assert_ok(read_text("sep=^\nlogin^name\nk^Kate \"K\" J\n"));
    assert_string_equal(people, "3:k::Kate \"K\" J;");
}

/* uchardet alone takes each of the first three for another encoding. */
TEST(valid_utf8_is_utf8_and_the_rest_is_detected)
{
    assert_ok(read_text("login,name\njdoe,Zoë Smith\n"));
    assert_string_equal(people, "2:jdoe::Zoë Smith;");
    assert_ok(read_text("login,name\njdoe,François Dupont\n"));
    assert_string_equal(people, "2:jdoe::François Dupont;");
    assert_ok(read_text("login,name\njdoe,~{ab~}\n"));
    assert_string_equal(people, "2:jdoe::~{ab~};");
    assert_ok(read_text("login,name\njdoe,\xc8\xe2\xe0\xed \xcf\xe5\xf2\xf0\xee\xe2\n"));
    assert_string_equal(people, "2:jdoe::Иван Петров;");
    /* UTF-16 without its mark. */
    assert_fails(read_bytes("a\0d\0a\0\n\0", 8), SPARK_INVALID, "save it as UTF-8");
}

TEST(web_pages)
{
    assert_ok(read_text(
        "<HTML><style>td{}</style><!-- <tr><td>login -->\n"
        "<TABLE><TR><TH colspan=2>Team<TH title='a>b'>Login<TH>Name\n"
        "<tr><td rowspan=\"2\">1<td>x<td><a href=x>jn</a><td>Jos&eacute;<br>N&#250;&#xF1;ez\n"
        "<tr><td>y<td>&nbsp;mo<td>O&apos;Brien &co</table>"));
    assert_string_equal(people, "3:jn::José Núñez;4:mo::O'Brien &co;");
    assert_fails(read_text("<html><body>Please log in"), SPARK_INVALID, "without a table");
}

TEST(workbook_cells)
{
    assert_ok(read_workbook((struct workbook_parts){
        .shared =
            "<si><t>Login</t></si><si><r><t>Wei </t></r><r><t>Z</t></r><rPh><t>x</t></rPh></si>",
        .first = "<row r='3'><c r='B3' t='s'><v>0</v></c>" TEXT("Name") TEXT(
            "Active") "<c r='AA3' t='str'><f>A1</f><v>ID</v></c></row>"
                      "<row><c/>" TEXT(
                          "wz") "<c t='s'><v>1</v></c><c r='AA4'><v>4.10005E5</v></c></row>"
                                "<row><c/>" TEXT("al") "<c r='AA5' s='1'><v>410001</v></c></row>"
                                                       "<row><c/>" TEXT(
                                                           "dd") "<c/><c t='b'><v>0</v></c></row>",
    }));
    assert_string_equal(people, "4:wz:410005:Wei Z;5:al:00410001:;");
}

TEST(workbook_sheets)
{
    struct workbook_parts parts = {.first = "<row>" TEXT("Some notes") "</row>",
                                   .second = LIST("b")};

    assert_ok(read_workbook(parts));
    assert_string_equal(people, "2:b::;");
    parts.first = LIST("a");
    assert_fails(read_workbook(parts), SPARK_INVALID, "'One' and 'Two'");
    parts.first_is_hidden = true;
    assert_ok(read_workbook(parts));
    assert_string_equal(people, "2:b::;");
}

TEST(workbooks_cannot_swell)
{
    AUTO_BUFFER(rows);
    AUTO_BUFFER(shared);

    assert_fails(read_workbook((struct workbook_parts){.prolog = "<!DOCTYPE a [<!ENTITY e 'x'>]>",
                                                       .first = LIST("&e;")}),
                 SPARK_INVALID, "document type");

    buffer_printf(&shared, "<si><t>%01000000d</t></si>", 1);
    for (int i = 0; i < 60; i++)
        buffer_add(&rows, "<row><c t='s'><v>0</v></c></row>");
    assert_fails(read_workbook((struct workbook_parts){.first = rows.data, .shared = shared.data}),
                 SPARK_INVALID, "limit of 50M");

    for (int i = 0; i < 60; i++)
        buffer_add_buffer(&rows, &shared);
    assert_fails(read_workbook((struct workbook_parts){.first = rows.data}), SPARK_INVALID,
                 "limit of 50M");
}

TEST(other_formats_get_the_way_out)
{
    assert_fails(read_text("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), SPARK_INVALID,
                 "save it as xlsx or csv");
    assert_fails(read_text("%PDF-1.7\n"), SPARK_INVALID, "save it as xlsx or csv");
    assert_fails(read_text("PK\3\4 cut short"), SPARK_INVALID, "damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_separator_in_every_encoding),
        cmocka_unit_test(valid_utf8_is_utf8_and_the_rest_is_detected),
        cmocka_unit_test(web_pages),
        cmocka_unit_test(workbook_cells),
        cmocka_unit_test(workbook_sheets),
        cmocka_unit_test(workbooks_cannot_swell),
        cmocka_unit_test(other_formats_get_the_way_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
