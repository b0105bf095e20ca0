/* Holds the reader against exportfs, which runs in namespaces with their own /etc and /var/lib. */
#include "import_support.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "import/exports_file.h"

static struct error error;

static bool put(const char *path, const char *text)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

    return file >= 0 && write(file, text, strlen(text)) == (ssize_t)strlen(text);
}

static bool become_root(void)
{
    char uid_map[40];
    char gid_map[40];

    return geteuid() == 0 ||
           (snprintf(uid_map, sizeof(uid_map), "0 %u 1", geteuid()) > 0 &&
            snprintf(gid_map, sizeof(gid_map), "0 %u 1", getegid()) > 0 &&
            unshare(CLONE_NEWUSER) == 0 && put("/proc/self/setgroups", "deny") &&
            put("/proc/self/uid_map", uid_map) && put("/proc/self/gid_map", gid_map));
}

static bool isolate(const char *text, const struct exports_file *ours)
{
    static const char *const covered[] = {"/etc", "/var/lib", "/srv", "/proc/fs"};

    if (!become_root() || unshare(CLONE_NEWNS | CLONE_NEWNET) != 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(covered); i++)
        if (mount("tmpfs", covered[i], "tmpfs", 0, NULL) != 0)
            return false;
    EACH (entry, &ours->entries)
        if (!path_is_within(entry->path, "/srv") || folder_create(entry->path, 0755, &error))
            return false;
    return mkdir("/var/lib/nfs", 0755) == 0 && put("/var/lib/nfs/etab", "") &&
           put("/etc/nsswitch.conf", "hosts: files\n") &&
           put("/etc/hosts", "192.0.2.1 a\n192.0.2.2 b\n") && put("/etc/exports", text);
}

/* Gives exportfs's exit code, and the sorted lines of its etab. */
static int run_exportfs(const char *text, const struct exports_file *ours, strings *lines)
{
    /* etab leaves a client that was not written blank. */
    static const char script[] = "/usr/sbin/exportfs -ra 2>/dev/null; code=$?\n"
                                 "sed 's/\t(/\t*(/' /var/lib/nfs/etab; exit $code";
    AUTO_CLOSE int output = memfd_create("etab", 0);
    char path[32];
    AUTO_BUFFER(etab);
    int status;
    pid_t child = fork();

    assert_true(child >= 0 && snprintf(path, sizeof(path), "/dev/fd/%d", output) > 0);
    if (child == 0) {
        if (isolate(text, ours) && dup2(output, STDOUT_FILENO) >= 0)
            execl("/bin/sh", "sh", "-c", script, (char *)NULL);
        perror("cannot isolate exportfs");
        _exit(127);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    if (!WIFEXITED(status) || WEXITSTATUS(status) > 1)
        fail_msg("this test needs exportfs, and the right to make namespaces");
    assert_ok(file_read(path, 1 << 20, &etab, &error));
    assert_ok(strings_split(lines, buffer_text(&etab), "\n", &error));
    strings_sort_unique(lines);
    return WEXITSTATUS(status);
}

static void assert_agrees(const char *text)
{
    AUTO(exports_file, exports);
    AUTO_STRINGS(theirs);

    assert_ok(exports_file_parse("exports", text, &exports, &error));
    (void)run_exportfs(text, &exports, &theirs);
    EACH (entry, &exports.entries) {
        AUTO_BUFFER(line);
        for (const char *at = entry->path; *at; at++)
            buffer_printf(&line, strchr(" \t\n#\"\\", *at) ? "\\%03o" : "%c", *at);
        buffer_printf(&line, "\t%s(%s)", entry->client, entry->options);
        if (!strings_search(&theirs, line.data)) {
            EACH (other, &theirs)
                print_error("%s\n", *other);
            fail_msg("etab, above, lacks\n%s\nof\n%s", line.data, text);
        }
    }
    assert_int_equal(exports.entries.count, theirs.count);
}

TEST(the_sample_agrees_with_exportfs)
{
    char path[PATH_MAX];
    AUTO_BUFFER(text);

    assert_ok(file_read(data_path("exports", "exports", path), 1 << 20, &text, &error));
    assert_agrees(text.data);
    assert_agrees("/srv/a a(rw)\r\n/srv/b b\r\n");
    assert_agrees("/srv/a a(rw) a(ro)\n/srv/a *(rw) (ro)");
}

static const char *pick(unsigned *seed, const char *const *choices, size_t count)
{
    return choices[(size_t)rand_r(seed) % count];
}

static void add_options(struct buffer *text, unsigned *seed)
{
    static const char *const options[] = {
        "rw",       "ro",         "async",    "no_root_squash", "root_squash",   "all_squash",
        "insecure", "anonuid=12", "sec=krb5", "sec=sys",        "sec=krb5p:sys", "fsid=7",
    };

    for (int left = rand_r(seed) % 4; left >= 0; left--)
        buffer_printf(text, "%s%s", pick(seed, options, ARRAY_SIZE(options)), left ? "," : "");
}

TEST(seeded_files_agree_with_exportfs)
{
    static const char *const paths[] = {"/srv/p%d", "\"/srv/q %d\"", " /srv/\\162%d/",
                                        "/srv/\"s\"%d"};
    static const char *const gaps[] = {" ", "\t", " \\\n  ", "\\\n"};
    static const char *const clients[] = {"a",  "10.0.0.0/8", "10.2.0.0/255.255.0.0",
                                          "@g", "*.x",        "*"};
    unsigned seed = 1;
    AUTO_BUFFER(text);

    for (int line = 0; line < 150; line++) {
        const char *path = pick(&seed, paths, ARRAY_SIZE(paths));
        buffer_add_bytes(&text, path, strcspn(path, "%"));
        buffer_printf(&text, "%d%s", line, strchr(path, '%') + 2);
        for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
            if (rand_r(&seed) % 2)
                continue;
            if (rand_r(&seed) % 4 == 0) {
                buffer_add(&text, " -");
                add_options(&text, &seed);
            }
            buffer_printf(&text, "%s%s(", pick(&seed, gaps, ARRAY_SIZE(gaps)), clients[i]);
            add_options(&text, &seed);
            buffer_add(&text, ")");
        }
        buffer_add(&text, rand_r(&seed) % 2 ? "\n" : " # a note \\\n\n");
    }
    assert_agrees(text.data);
}

TEST(what_exportfs_drops_is_refused)
{
    static const char *const cases[][2] = {
        {"/srv a(rw,fast)\n", "exports:1: bad option 'fast'"},
        {"\n/srv a(rw, sync)\n", "exports:2: bad options in 'a(rw,'"},
        {"/srv a(sec=krb6)\n", "bad option"},
        {"/srv a(anonuid=x)\n", "bad option"},
        {"/srv 10.0.0.0/33(rw)\n", "bad network"},
        {"\r\n/srv a(rw)\r\n", "exports:1: exportfs silently stops"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct exports_file exports = {0};
        AUTO_STRINGS(theirs);
        assert_fails(exports_file_parse("exports", cases[i][0], &exports, &error), SPARK_INVALID,
                     cases[i][1]);
        (void)run_exportfs(cases[i][0], &exports, &theirs);
        assert_int_equal(theirs.count, 0);
    }
}

TEST(dangers_are_flagged)
{
    AUTO(exports_file, exports);
    char path[PATH_MAX];
    AUTO_BUFFER(world);
    AUTO_BUFFER(root);

    AUTO_INPUT(file, NULL);
    assert_ok(exports_file_read(input_path(&file, data_path("exports", "exports", path)), &exports,
                                &error));
    EACH (entry, &exports.entries) {
        if (entry->world)
            buffer_printf(&world, "%s %s;", entry->path, entry->writable ? "rw" : "ro");
        if (entry->no_root_squash)
            buffer_printf(&root, "%s %s;", entry->path, entry->client);
    }
    assert_string_equal(world.data,
                        "/srv/data ro;/srv/bare ro;/srv/trap rw;/srv/late rw;/srv/a b# ro;");
    assert_string_equal(root.data, "/srv/home a;/srv/krb a;");
    assert_int_equal(exports.entries.items[1].kind, EXPORTS_NETGROUP);
    assert_int_equal(exports.entries.items[4].kind, EXPORTS_NETWORK);
    assert_int_equal(exports.entries.items[4].line, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sample_agrees_with_exportfs),
        cmocka_unit_test(seeded_files_agree_with_exportfs),
        cmocka_unit_test(what_exportfs_drops_is_refused),
        cmocka_unit_test(dangers_are_flagged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
