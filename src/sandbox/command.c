/* The steps of the process that becomes the command. Each that fails is reported to the launcher,
 * and ends the process. */
#include "sandbox/command.h"

#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "sandbox/confine.h"
#include "sandbox/plan_wire.h"
#include "sandbox/seccomp.h"

struct command {
    struct pool pool;
    const struct command_start *start;
    struct plan plan;
    struct landlock rules;
    sigset_t mask;
    strings words; /* these two for a later command, whose folder is tried before the plan's */
    const char *cwd;
    struct failure failure;
    struct error err;
    int client; /* hears of a failure */
};

const char *command_find(struct pool *pool, const char *name, const char *path)
{
    const char *second_best = NULL;
    if (strchr(name, '/'))
        return name;
    for (char *rest = pool_strdup(pool, path ? path : ""); rest && *name;) {
        const char *folder = strsep(&rest, ":");
        const char *file = pool_printf(pool, "%s/%s", *folder ? folder : ".", name);
        struct stat st;
        if (stat(file, &st) < 0 || S_ISDIR(st.st_mode))
            continue;
        if (access(file, X_OK) == 0)
            return file;
        second_best = second_best ? second_best : file;
    }
    return second_best;
}

static int loopback_up(struct error *err)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK};
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return fail(err, "cannot bring up the loopback: %m");
    return 0;
}

/* Servers inside may listen on any port. A container may have the setting read-only. */
static void open_low_ports(int sysctl)
{
    AUTO_FD int fd = openat(sysctl, "net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC);
    (void)fd_write_all(fd, "0", 1);
}

static int make_namespaces(struct command *c)
{
    AUTO_FD int sysctl = c->start->sysctl;
    c->failure.step = STEP_NAMESPACES;
    if (unshare(c->start->namespaces) < 0)
        return fail(&c->err, "cannot create the namespaces: %m");
    c->failure.step = STEP_FIRST_PRIVILEGE;
    if ((c->start->namespaces & CLONE_NEWNET) && loopback_up(&c->err) < 0)
        return -1;
    if (c->start->namespaces & CLONE_NEWNET)
        open_low_ports(sysctl);
    c->failure.step = STEP_OTHER;
    return 0;
}

/* If init has gone, the launcher has its message first, and reads no further. */
static int wait_for_init(struct command *c, int *fd)
{
    if (fd_receive(c->start->init, &(char){0}, 1, fd, 0) != 1)
        return fail(&c->err, "the sandbox's init died while it was being set up");
    return 0;
}

static int read_plan(struct command *c)
{
    if (plan_wire_read(&c->pool, c->start->plan_file, &c->plan) < 0)
        return fail(&c->err, "cannot read the plan: %m");
    return 0;
}

static int receive_plan(struct command *c)
{
    if (fd_send(c->start->init, "", 1, -1) < 0)
        return fail(&c->err, "cannot reach the sandbox's init: %m");
    return wait_for_init(c, NULL) < 0 ? -1 : read_plan(c);
}

static int load_filter(struct command *c)
{
    return filter_load(&c->pool, &c->plan, c->start->notifier, &c->err);
}

/* Init's pivot_root has changed this process's root too, but not its current folder. */
static int enter_root(struct command *c)
{
    AUTO_FD int root = -1;
    if (wait_for_init(c, &root) < 0)
        return -1;
    if (fchdir(root) < 0)
        return fail(&c->err, "cannot enter the new root: %m");
    return 0;
}

static int receive_rules(struct command *c)
{
    struct landlock sent;
    if (fd_receive(c->start->init, &sent, sizeof(sent), &c->rules.fd, 0) != sizeof(sent) ||
        (sent.fd >= 0 && c->rules.fd < 0))
        return fail(&c->err, "cannot get the Landlock rules from the sandbox's init");
    c->rules.handled = sent.handled;
    return 0;
}

static int confine(struct command *c)
{
    if (confine_writes(&c->rules, &c->err) < 0 || confine_capabilities(&c->err) < 0)
        return -1;
    if ((!c->cwd || chdir(c->cwd) < 0) && chdir(c->plan.cwd) < 0)
        return fail(&c->err, "cannot enter %s: %m; check its permissions", c->plan.cwd);
    return confine_resources(&c->plan, &c->err);
}

static int fail_exec(struct command *c, const char *program)
{
    c->failure.step = STEP_EXEC;
    if (errno != ENOENT)
        return fail(&c->err, "cannot run %s: %m; it must be an executable file", program);
    bool there = program && access(program, F_OK) == 0;
    AUTO_FD int fd = there ? open(program, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    const char *interpreter = read_interpreter(&c->pool, fd);
    errno = ENOENT;
    if (interpreter && has_suffix(interpreter, "\r"))
        return fail(&c->err, "cannot run %s: its lines end in CRLF; save it with LF", program);
    if (there)
        return fail(&c->err, "cannot run %s: %s is missing or hidden", program,
                    interpreter ? pool_printf(&c->pool, "its interpreter %s", interpreter)
                                : "its interpreter");
    return fail(&c->err, "%s: command not found", c->plan.command.items[0]);
}

/* The policy's deny-syscall comes last, since it may name any call that comes before. As for
 * execvp, a file with no #! line is a shell script. */
static int execute(struct command *c)
{
    const strings *words = &c->plan.command;
    char *const *environment = (char *const *)c->plan.environment.items;
    const char *program =
        command_find(&c->pool, words->items[0], environment_get(&c->plan.environment, "PATH"));
    strings by_shell = {0};
    errno = ENOENT;
    if (!program)
        return fail_exec(c, NULL);
    vec_push(&c->pool, &by_shell, "/bin/sh");
    vec_each (word, words)
        vec_push(&c->pool, &by_shell, word == words->items ? program : *word);
    if (sigprocmask(SIG_SETMASK, &c->mask, NULL) < 0)
        return fail(&c->err, "cannot unblock the signals: %m");
    if (filter_load_denials(&c->pool, &c->plan, &c->err) < 0)
        return -1;
    execve(program, (char *const *)words->items, environment);
    if (errno == ENOEXEC)
        execve(by_shell.items[0], (char *const *)by_shell.items, environment);
    return fail_exec(c, program);
}

/* The first command and those of `crewrt exec` take the same steps. They differ only in `arrive`,
 * which gets the plan, and `enter`, which gets the root and the Landlock rules. */
static _Noreturn void run(struct command *c, int (*arrive)(struct command *),
                          int (*enter)(struct command *))
{
    int (*const steps[])(struct command *) = {arrive, load_filter, enter, confine, execute};
    array_each (step, steps)
        if (*step && (*step)(c) < 0)
            break;
    channel_fail(c->client, c->failure, &c->err);
}

static int arrive_first(struct command *c)
{
    if (make_namespaces(c) < 0 || receive_plan(c) < 0)
        return -1;
    feature_each (feature)
        if ((*feature)->arrive && (*feature)->arrive(&c->plan, c->start->channel, &c->err) < 0)
            return -1;
    return 0;
}

static int enter_first(struct command *c)
{
    return enter_root(c) < 0 ? -1 : receive_rules(c);
}

static int arrive_later(struct command *c)
{
    int result = read_plan(c);
    c->plan.command = c->words;
    umask(c->start->umask);
    sigemptyset(&c->mask);
    return result;
}

void command_become(const struct command_start *start)
{
    run(&(struct command){.start = start, .mask = start->mask, .client = start->channel},
        arrive_first, enter_first);
}

void command_join(const struct command_start *start, int client, strings words, const char *cwd)
{
    struct command c = {.start = start,
                        .rules = start->rules,
                        .words = words,
                        .cwd = cwd,
                        .failure.step = STEP_OTHER,
                        .client = client};
    run(&c, arrive_later, NULL);
}
