#include "backend/fs/volumes.h"

#include "steps/files.h"

static int compare_volumes(const void *a, const void *b)
{
    return strcmp(((const struct volume *)a)->path, ((const struct volume *)b)->path);
}

void volumes_sort(struct volumes volumes)
{
    if (volumes.count)
        qsort(volumes.items, volumes.count, sizeof(struct volume), compare_volumes);
}

const struct volume *volume_at(struct volumes volumes, const char *path)
{
    struct volume like = {.path = path};

    return volumes.count
               ? bsearch(&like, volumes.items, volumes.count, sizeof(like), compare_volumes)
               : NULL;
}

struct volumes noted_volumes(struct plan *plan)
{
    struct pieces lines = plan_lines(plan, planned_file(plan, VOLUME_NOTE).text);
    struct volumes volumes = {plan_allocate(plan, lines.count, sizeof(struct volume)), 0};

    EACH (line, &lines) {
        struct pieces columns = plan_columns(plan, *line, '\t');
        int64_t project = reported_number(piece_at(columns, 2));
        if (volumes.items && streq(piece_at(columns, 0), "volume") && project > 0)
            volumes.items[volumes.count++] =
                (struct volume){.path = columns.items[1], .project = project};
    }
    volumes_sort(volumes);
    return volumes;
}
