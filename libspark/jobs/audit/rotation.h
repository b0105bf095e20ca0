/* Follows a log through the files that it is rotated into. */
#pragma once

#include "jobs/audit/page.h"

enum {
    READ_SECONDS = 60
};

struct log_file {
    const char *path, *head, *name;
    int64_t modified_at;
    double age;
    bool is_damaged; /* as far as it has been read */
    bool follows_damage;
};

struct log_files {
    struct log_file *items;
    size_t count;
};

/* About so many bytes of it go on the page. */
size_t log_room(const struct page *page, const struct log *log);
/* The log's files, whose paths start so, oldest first. False while they are not known. */
bool ask_log_files(struct plan *plan, const struct log *log, const char *prefix,
                   struct log_files *files);
/* Fetches what follows the log's position in those. */
void ask_chunks(struct plan *plan, const struct page *page, struct log *log, struct log_files all);
