/* What the cells of a roster mean. */
#pragma once

#include "base/buffer.h"
#include "import/heading.h"

enum standing {
    STANDING_UNKNOWN,
    STANDING_ENROLLED,
    STANDING_LEFT,
    STANDING_OF_WORK, /* about a submission, not about enrolment */
};

enum roster_role {
    ROSTER_MEMBER,
    ROSTER_STAFF,
    ROSTER_OBSERVER,
};

enum standing standing_of(const char *status);
/* Whether the text, under any header, says only that someone has left: "Dropped 9/12". */
bool says_left(const char *text);
/* Whether a status says that someone was in the class and has left, unlike "Waitlist" or "No". */
bool status_is_drop(const char *status);
/* Whether any text may mean that: "withdrew last week", but also "lowest quiz dropped". */
bool hints_at_leaving(const char *text);
enum roster_role roster_role_of(const char *role);
/* The accounts that learning systems make for a teacher to see the course as a student. */
bool is_preview_account(const char *login);
/* 00410001 or A00410001, unlike alovelace or abc123. */
bool looks_like_id(const char *text);

/* Appends a name on one line, and "Lovelace, Ada" as "Ada Lovelace". */
void add_person_name(struct buffer *out, const char *name);
/* Appends the address in "Name <address>" or "mailto:address", or else the text; and any name. */
void split_mailbox(const char *text, struct buffer *address, struct buffer *name);
/* Whether the address is of one of the domains, which commas or spaces separate. */
bool mail_is_within(const char *address, const char *domains);
