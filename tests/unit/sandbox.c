#include "unit.h"

#include "sandbox.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"

static struct error error;

static void raise_loopback(void)
{
    AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq request = {.ifr_name = "lo"};

    request.ifr_flags = IFF_UP;
    assert_int_equal(ioctl(control, SIOCSIFFLAGS, &request), 0);
}

void sandbox_enter(void)
{
    if (unshare(CLONE_NEWNET | CLONE_NEWNS) != 0)
        fail_msg("cannot make namespaces: %s; run this test as root", strerror(errno));
    assert_int_equal(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);

    /* Where it is a link into /run, it is about to lose its target. */
    AUTO_FREE char *resolver = realpath("/etc/resolv.conf", NULL);
    assert_int_equal(mount("tmpfs", "/run", "tmpfs", 0, "mode=0755"), 0);
    assert_int_equal(mkdir(SANDBOX, 0755), 0);
    assert_int_equal(chdir(SANDBOX), 0);
    if (resolver && path_is_within(resolver, "/run"))
        shell("install -D /dev/null %s", resolver);
    raise_loopback();
    sandbox_replace("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    sandbox_replace("/etc/resolv.conf", "nameserver 127.0.0.1\n");
    sandbox_replace("/etc/hosts", "127.0.0.1 localhost\n");
    assert_int_equal(unsetenv("SSH_AUTH_SOCK"), 0);
}

void write_file(const char *path, const char *content)
{
    AUTO_BUFFER(text);

    buffer_add(&text, content);
    assert_ok(file_replace(path, &text, 0644, &error));
}

void sandbox_replace(const char *path, const char *content)
{
    static int count;
    AUTO_BUFFER(source);

    buffer_printf(&source, SANDBOX "/replacement-%d", ++count);
    write_file(buffer_text(&source), content);
    assert_int_equal(mount(buffer_text(&source), path, NULL, MS_BIND, NULL), 0);
}

char *read_line(const char *path)
{
    AUTO_BUFFER(text);

    assert_ok(file_read(path, 65536, &text, &error));
    buffer_truncate(&text, strcspn(buffer_text(&text), "\n"));
    return buffer_take(&text);
}

pid_t start_child(void)
{
    pid_t child = fork();

    assert_true(child >= 0);
    if (child == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) != 0)
        _exit(127);
    return child;
}

static pid_t start_shell(const char *command)
{
    pid_t child = start_child();

    if (child == 0) {
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    return child;
}

void shell(const char *format, ...)
{
    AUTO_BUFFER(command);
    va_list arguments;
    int status = 0;

    va_start(arguments, format);
    buffer_vprintf(&command, format, arguments);
    va_end(arguments);
    if (waitpid(start_shell(buffer_text(&command)), &status, 0) < 0 || status != 0)
        fail_msg("this failed: %s", buffer_text(&command));
}

pid_t start_process(const char *format, ...)
{
    AUTO_BUFFER(command);
    va_list arguments;

    buffer_add(&command, "exec ");
    va_start(arguments, format);
    buffer_vprintf(&command, format, arguments);
    va_end(arguments);
    return start_shell(buffer_text(&command));
}

void stop_process(pid_t process)
{
    assert_true(process > 0);
    assert_int_equal(kill(process, SIGKILL), 0);
    assert_int_equal(waitpid(process, NULL, 0), process);
}

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
}

int listen_on(int *port)
{
    struct sockaddr_in address = loopback(*port);
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int on = 1;

    assert_int_equal(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, SOMAXCONN), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    return listener;
}

int free_port(void)
{
    int port = 0;

    assert_int_equal(close(listen_on(&port)), 0);
    return port;
}

void keep_waiting(int *looks, const char *what)
{
    if (++*looks > 6000)
        fail_msg("waited in vain for %s", what);
    (void)poll(NULL, 0, 10);
}

static bool accepts_connections(int port)
{
    AUTO_CLOSE int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = loopback(port);

    return connect(probe, (struct sockaddr *)&address, sizeof(address)) == 0;
}

void wait_for_port(int port)
{
    for (int looks = 0; !accepts_connections(port);)
        keep_waiting(&looks, "a server to listen");
}
