#include "import/roster_words.h"

#include <ctype.h>
#include <strings.h>

enum standing standing_of(const char *status)
{
    static const char left[] =
        "*drop* *withdr* *delet* *inactiv* *deactiv* *suspend* *cancel* *removed* not* "
        "unenrol* disenrol* deregist* unregist* unavailable disabled completed concluded "
        "*denied* *declined* *reject* *refused* *revoked* *terminated* *expired never* nonenrol* "
        "nonregist* nonactiv* nonattend* left no n false 0 d w dd dw wd wl abgemeldet inaktiv inactif nein baja";
    static const char enrolled[] =
        "enrol* reenrol* registered* *registered active* audit* current* added confirmed attending "
        "available enabled ok yes y true 1 x e re rw au angemeldet aktiv ja inscrit* actif activo";
    char key[WORD_KEY_SIZE];

    if (key_matches(word_key(status, key),
                    "graded ungraded missing submitted* notsubmitted nosubmission* notgraded late"))
        return STANDING_OF_WORK;
    if (key_matches(key, left))
        return key_matches(key, "reenrol* reinstat*") ? STANDING_UNKNOWN : STANDING_LEFT;
    if (!key_matches(key, enrolled))
        return key_matches(key, "*wait*") ? STANDING_LEFT : STANDING_UNKNOWN;
    if (key_matches(key, "*fromwait* *fromthewait* *offwait*"))
        return STANDING_ENROLLED;
    return key_matches(key, "*wait* *pending* *request* *incomplete* *notattend*")
               ? STANDING_UNKNOWN
               : STANDING_ENROLLED;
}

bool says_left(const char *text)
{
    char key[WORD_KEY_SIZE];
    size_t length = strlen(word_key(text, key));

    while (length && isdigit((unsigned char)key[length - 1]))
        key[--length] = '\0';
    return key_matches(key, "drop dropped droppedon droppedout dropweb webdrop dropdelete "
                            "droppedcourse coursedropped withdraw withdrawn withdrawnon withdrew "
                            "withdrawal waitlist waitlisted waitinglist unenrolled disenrolled "
                            "notenrolled deregistered unregistered notregistered abgemeldet");
}

bool status_is_drop(const char *status)
{
    return standing_of(status) == STANDING_LEFT &&
           word_matches(status, "*drop* *withdr* *delet* *cancel* *removed* unenrol* disenrol* "
                                "deregist* left d w dd dw wd abgemeldet baja");
}

bool hints_at_leaving(const char *text)
{
    return says_left(text) ||
           (!strchr(text, '@') &&
            (!word_matches(text, "not* never*") ||
             word_matches(text, "notenrol* notregist* notattend* neverattend*")) &&
            word_matches(text, "latedrop admindrop administrativedrop dropnorefund dropwithw "
                               "*dropped* *withdraw* *withdrew* *waitlist* *unenrolled* inactive "
                               "deleted cancelled canceled") &&
            standing_of(text) != STANDING_ENROLLED);
}

enum roster_role roster_role_of(const char *role)
{
    static const char staff[] =
        "*teacher* *instructor* *professor* ta tas taenrollment gta uta headta "
        "courseassistant coursestaff teachingstaff grader lecturer tutor aide dozent* trainer*";
    /* A "Student Teacher" takes the course. */
    static const char learners[] =
        "*student* *candidate* *trainee* *training* *preservice* *learner*";

    if (!word_matches(role, "*former* past* *past previous* *emerit* *retired*") &&
        (word_matches(role, "*teachingassistant* studentta tastudent graduatestudentinstructor") ||
         (word_matches(role, staff) && !word_matches(role, learners))))
        return ROSTER_STAFF;
    if (word_matches(role, "observer* guest* parent guardian relative designer* studentview*"))
        return ROSTER_OBSERVER;
    return ROSTER_MEMBER;
}

bool is_preview_account(const char *login)
{
    return (strlen(login) == 40 && strspn(login, "0123456789abcdefABCDEF") == 40) ||
           word_matches(login, "*previewuser");
}

bool looks_like_id(const char *text)
{
    size_t digits = 0;
    size_t letters = 0;

    for (; *text; text++) {
        digits += isdigit((unsigned char)*text) != 0;
        letters += isalpha((unsigned char)*text) != 0;
    }
    return digits && (!letters || digits >= 5);
}

static void add_words(struct buffer *out, const char *text, const char *end)
{
    static const char no_break_space[] = "\xc2\xa0";
    bool after_gap = true;

    for (; text < end; text++) {
        bool is_no_break = after_prefix(text, no_break_space);
        bool is_gap = is_no_break || strchr(" \t\n", *text);
        if (!is_gap && after_gap && out->length)
            buffer_add_char(out, ' ');
        if (!is_gap)
            buffer_add_char(out, *text);
        after_gap = is_gap;
        text += is_no_break;
    }
}

void add_person_name(struct buffer *out, const char *name)
{
    const char *comma = strchr(name, ',');
    const char *end = name + strlen(name);

    if (comma && !strchr(comma + 1, ',') && !word_matches(comma, "jr sr ii iii iv phd md")) {
        add_words(out, comma + 1, end);
        end = comma;
    }
    add_words(out, name, end);
}

void split_mailbox(const char *text, struct buffer *address, struct buffer *name)
{
    const char *open = strrchr(text, '<');
    const char *end = text + strlen(text);

    if (open && end[-1] == '>' && strchr(open, '@')) {
        const char *start = text + strspn(text, "\"' ");
        const char *stop = open;
        while (stop > start && strchr("\"' ", stop[-1]))
            stop--;
        buffer_add_bytes(name, start, (size_t)(stop - start));
        text = open + 1;
        end--;
    }
    if (strncasecmp(text, "mailto:", strlen("mailto:")) == 0)
        text += strlen("mailto:");
    buffer_add_bytes(address, text, (size_t)(end - text));
}

bool mail_is_within(const char *address, const char *domains)
{
    const char *at = strchr(address, '@');

    while (at && !is_blank(domains)) {
        domains += strspn(domains, ", @");
        size_t length = strcspn(domains, ", ");
        if (length && strlen(at + 1) == length && strncasecmp(at + 1, domains, length) == 0)
            return true;
        domains += length;
    }
    return false;
}
