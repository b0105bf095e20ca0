#include "steps/facts.h"

#include <sys/sysmacros.h>

enum {
    FIELDS_OF_FILE = 4
};

static const char *const depths[] = {"entry", "status", "text"};
static const struct file unknown = {.name = "", .real = "", .text = ""};

/* See look_path in executor/look.pl. */
static struct file read_file(const fields *answer, size_t first)
{
    const char *status = field_at(answer, first + 1);
    int64_t numbers[8] = {0};
    char *rest;

    for (size_t i = 0; i < ARRAY_SIZE(numbers) && *status; i++, status = rest)
        numbers[i] = (int64_t)strtoull(status, &rest, 10);
    return (struct file){.is_known = true,
                         .exists = numbers[1] != 0,
                         .is_link = numbers[0] != 0,
                         .mode = (mode_t)numbers[1],
                         .uid = numbers[2],
                         .gid = numbers[3],
                         .size = numbers[4],
                         .modified_at = numbers[5],
                         .device = numbers[6],
                         .inode = numbers[7],
                         .name = field_at(answer, first),
                         .real = field_at(answer, first + 2),
                         .text = field_at(answer, first + 3),
                         .length = first + 3 < answer->count ? answer->items[first + 3].length : 0};
}

struct file fact_path(struct plan *plan, enum look depth, const char *path)
{
    const char *what = plan_text(plan, "%s %s", depth == LOOK_TEXT ? "read" : "look at", path);
    const fields *answer = plan_fact(plan, what, 0, "look_path", WORDS(depths[depth], path));

    return answer ? read_file(answer, 0) : unknown;
}

struct files fact_folder(struct plan *plan, enum look depth, const char *path)
{
    const fields *answer = plan_fact(plan, plan_text(plan, "read %s", path), 0, "look_folder",
                                     WORDS(depths[depth], path));
    size_t most = answer ? answer->count / FIELDS_OF_FILE : 0;
    struct files files = {plan_allocate(plan, most, sizeof(struct file)), 0};

    for (size_t i = 0; files.items && i < most; i++) {
        files.items[files.count] = read_file(answer, i * FIELDS_OF_FILE);
        files.count += files.items[files.count].exists;
    }
    return files;
}

static int compare_name(const void *name, const void *file)
{
    return strcmp(name, ((const struct file *)file)->name);
}

struct file file_among(struct files files, const char *name)
{
    const struct file *found =
        files.count ? bsearch(name, files.items, files.count, sizeof(*found), compare_name) : NULL;

    return found ? *found : unknown;
}

bool file_has(struct file file, const void *bytes, size_t length)
{
    return file.length == length && memcmp(file.text, bytes, length) == 0;
}

bool fact_has_program(struct plan *plan, const char *name)
{
    const fields *answer =
        plan_fact(plan, plan_text(plan, "look for %s", name), 0, "look_program", WORDS(name));

    return answer && answer->count;
}

bool fact_has_systemd(struct plan *plan)
{
    return fact_exists(plan, "/run/systemd/system");
}

static struct output read_output(const fields *answer)
{
    if (!answer || answer->count != 3)
        return (struct output){.status = -1, .out = "", .err = ""};
    return (struct output){true, reported_number(field_at(answer, 0)), field_at(answer, 1),
                           field_at(answer, 2), answer->items[1].length};
}

struct output fact_run(struct plan *plan, int64_t seconds, const char *input,
                       const char *const *command)
{
    size_t count = 0;

    while (command[count])
        count++;

    const char **words = plan_allocate(plan, count + 1, sizeof(*words));
    if (!words)
        return read_output(NULL);
    words[0] = input ? input : "";
    memcpy(words + 1, command, count * sizeof(*words));
    return read_output(
        plan_fact(plan, plan_text(plan, "run %s", command[0]), seconds, "run_ask", words));
}

/* One fact for all interfaces, so that it can be asked before the interface is known. */
bool fact_has_rdma_on(struct plan *plan, const char *interface)
{
    struct output found = fact_run(
        plan, 0, NULL,
        WORDS(
            "sh", "-c",
            "cd /sys/class/net && echo */device/infiniband && exec cat ../infiniband/*/ports/*/gid_attrs/ndevs/?"));
    struct pieces names = plan_words(plan, found.out, " \n");

    EACH (name, &names)
        if (streq(after_prefix(*name, interface), "/device/infiniband") || streq(*name, interface))
            return true;
    return false;
}

struct output step_output(const struct step *step)
{
    if (step->outcome == STEP_DONE)
        return read_output(&step->answer);
    return (struct output){.is_known = step->outcome != STEP_WAITING,
                           .status = -1,
                           .out = "",
                           .err = field_at(&step->answer, 0)};
}

const char *without_octal_escapes(struct plan *plan, const char *text)
{
    AUTO_BUFFER(plain);

    if (!strchr(text, '\\'))
        return text;
    for (; *text; text++) {
        if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
            buffer_add_char(&plain,
                            (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0')));
            text += 3;
        } else {
            buffer_add_char(&plain, *text);
        }
    }
    return plan_keep(plan, &plain);
}

/* The lines are those of mountinfo in proc(5). */
struct mounts fact_mounts(struct plan *plan)
{
    struct pieces lines = plan_lines(plan, fact_file(plan, "/proc/self/mountinfo").text);
    struct mounts mounts = {plan_allocate(plan, lines.count, sizeof(struct mount)), 0};

    for (size_t i = 0; mounts.items && i < lines.count; i++) {
        struct pieces words = plan_columns(plan, lines.items[i], ' ');
        struct pieces device = plan_columns(plan, piece_at(words, 2), ':');
        size_t dash = 6;
        while (dash < words.count && !streq(words.items[dash], "-"))
            dash++;
        mounts.items[mounts.count++] = (struct mount){
            .point = without_octal_escapes(plan, piece_at(words, 4)),
            .root = without_octal_escapes(plan, piece_at(words, 3)),
            .source = without_octal_escapes(plan, piece_at(words, dash + 2)),
            .type = piece_at(words, dash + 1),
            .options = plan_text(plan, ",%s,%s,", piece_at(words, 5), piece_at(words, dash + 3)),
            .device = (int64_t)makedev((unsigned)reported_number(piece_at(device, 0)),
                                       (unsigned)reported_number(piece_at(device, 1)))};
    }
    return mounts;
}
