/* Starting git, confining it and collecting its answer. */
#include "draft/confined_git.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "git/files.h"

enum {
    IDLE_SECONDS = 8,
    CPU_SECONDS = 600,
};

struct call {
    const struct draft_git *git;
    const char *verb, *folder;
    strings arguments, environment;
    reaches reach;
    const buffer *files; /* NULL, or three that git gets as the descriptors from 3 on */
};

static void add_words(struct pool *pool, strings *list, const char *const *words)
{
    for (; *words; words++)
        vec_push(pool, list, *words);
}

static void set_variable(struct call *call, const char *name, const char *value)
{
    struct pool *pool = call->git->pool;
    if (value)
        vec_push(pool, &call->environment, pool_printf(pool, "%s=%s", name, value));
}

/* The alternates for git's environment, since a draft's own list has paths that are only inside. */
static const char *alternates(const struct repo *repo)
{
    struct pool *pool = repo->git->pool;
    const char *linked = draft_part(pool, repo->git->draft, DRAFT_OBJECTS);
    strings names = {0}, list = {0};
    if (!repo->reads[SIDE_DRAFT])
        return NULL;
    (void)dir_list(pool, AT_FDCWD, linked, &names);
    vec_each (name, &names)
        vec_push(pool, &list, path_join(pool, linked, *name));
    if (repo->borrows)
        vec_push(pool, &list, path_join(pool, repo->borrows, "objects"));
    vec_each (path, &list)
        *path = pool_printf(pool, "\"%s\"", git_escaped(pool, *path, "\"\\"));
    return text_join(pool, &list, ":");
}

reaches git_reach(const struct draft_git *git, bool draft, bool checkout)
{
    reaches list = {0};
    vec_each (need, &git->needs)
        vec_push(git->pool, &list, *need);
    vec_push(git->pool, &list, (struct reach){draft ? git->draft->path : NULL, REACH_READ});
    vec_push(git->pool, &list, (struct reach){checkout ? git->draft->workspace : NULL, REACH_READ});
    for (size_t i = 0; checkout && i < git->outside.count; i++)
        vec_push(git->pool, &list, (struct reach){git->outside.items[i], REACH_READ});
    return list;
}

static struct call call_in(const struct repo *repo, const char *const *words)
{
    const struct draft_git *git = repo->git;
    struct pool *pool = git->pool;
    struct call call = {git, same(words[0], "-c") ? words[2] : words[0],
                        repo->tree ? repo->tree : "/"};
    add_words(pool, &call.arguments,
              WORDS("git", "--no-pager", "--no-replace-objects", "-c", "core.hooksPath=/dev/null",
                    "-c", "core.fsmonitor=false", "-c", "core.attributesFile=/dev/null", "-c",
                    pool_printf(pool, "core.excludesFile=%s", git->excludes)));
    add_words(pool, &call.arguments, words);
    add_words(pool, &call.environment,
              WORDS("HOME=/nonexistent", "PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1",
                    "GIT_ATTR_NOSYSTEM=1", "GIT_OPTIONAL_LOCKS=0", "GIT_COMMITTER_NAME=crewrt",
                    "GIT_COMMITTER_EMAIL=crewrt"));
    set_variable(&call, "GIT_DIR", repo->dir ? repo->dir : "/nonexistent");
    set_variable(&call, "GIT_WORK_TREE", repo->tree);
    set_variable(&call, "GIT_COMMON_DIR", repo->config_from);
    set_variable(&call, "GIT_ALTERNATE_OBJECT_DIRECTORIES", repo->dir ? alternates(repo) : NULL);
    call.reach =
        git_reach(git, repo->reads[SIDE_DRAFT], repo->reads[SIDE_CHECKOUT] || repo->borrows);
    vec_each (reach, &repo->granted)
        vec_push(pool, &call.reach, *reach);
    return call;
}

/* Threads stay allowed. The C library falls back from clone3, whose flags a filter cannot see. */
static int forbid_processes_and_sockets(void)
{
    static const int calls[] = {SCMP_SYS(fork),   SCMP_SYS(vfork),          SCMP_SYS(clone3),
                                SCMP_SYS(socket), SCMP_SYS(io_uring_setup), SCMP_SYS(ptrace)};
    scmp_filter_ctx filter = allocated(seccomp_init(SCMP_ACT_ALLOW));
    unsigned flags_at = seccomp_arch_native() == SCMP_ARCH_S390X;
    int failed = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                                  SCMP_CMP(flags_at, SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0));
    array_each (number, calls)
        failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), *number, 0);
    return failed || seccomp_load(filter) ? -1 : 0;
}

/* The limits end a git that a hostile file sends into a loop, or into a vast allocation. */
static int confine(const void *context)
{
    const struct call *call = context;
    for (int i = 0; call->files && i < 3; i++) {
        int fd = memory_file(buffer_text(&call->files[i]), call->files[i].count);
        if (fd != 3 + i || fcntl(fd, F_SETFD, 0) < 0)
            return -1;
    }
    if (jail_enter(call->reach.items, call->reach.count, JAIL_RENAMES) < 0 ||
        forbid_processes_and_sockets() < 0)
        return -1;
    (void)setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS});
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    (void)setrlimit(RLIMIT_DATA, &(struct rlimit){4000UL << 20, 4000UL << 20});
    return 0;
}

static pid_t start(const struct call *call, int in, int out, int errors)
{
    return child_start(&(struct program){call->git->program, call->arguments.items,
                                         call->environment.items, call->folder, in, out, errors,
                                         confine, call});
}

/* A FIFO in the place of one of its files would hold git for ever, so one that idles is killed. */
static int wait_or_kill_idle(pid_t pid)
{
    AUTO_FD int ended = (int)syscall(SYS_pidfd_open, pid, 0);
    struct timespec before = {0}, now = {0};
    clockid_t clock;
    for (int idle = 0; ended >= 0 && poll(&(struct pollfd){ended, POLLIN}, 1, 1000) <= 0;
         before = now) {
        if (clock_getcpuclockid(pid, &clock) == 0)
            (void)clock_gettime(clock, &now);
        idle = now.tv_sec == before.tv_sec && now.tv_nsec == before.tv_nsec ? idle + 1 : 0;
        if (idle == IDLE_SECONDS)
            (void)kill(pid, SIGKILL);
    }
    return child_wait(pid);
}

static int read_back(struct pool *pool, int fd, buffer *out)
{
    return lseek(fd, 0, SEEK_SET) < 0 ? -1 : fd_read_all(pool, fd, SIZE_MAX, out);
}

/* Returns git's exit status, or -1. Whatever that is, `err` holds the last thing that git said. */
static int run(const struct call *call, const buffer *input, buffer *out, struct error *err)
{
    struct pool *pool = call->git->pool;
    AUTO_FD int in = memory_file(input ? buffer_text(input) : "", input ? input->count : 0);
    AUTO_FD int answer = memory_file("", 0), errors = memory_file("", 0);
    struct error ignored;
    buffer said;
    err = err ? err : &ignored;
    if (!call->git->program)
        return fail(err, "that needs git, which is not on PATH; install it");
    pid_t pid = in < 0 || answer < 0 || errors < 0 ? -1 : start(call, in, answer, errors);
    int status = pid < 0 ? -1 : wait_or_kill_idle(pid);
    if (pid < 0 || read_back(pool, errors, &said) < 0 || (out && read_back(pool, answer, out) < 0))
        return fail(err, "cannot run git: %m");
    strings lines = text_split(pool, buffer_text(&said), '\n');
    const char *reason = lines.count ? *vec_last(&lines) : "it hung or died";
    vec_each (line, &lines)
        if (after_prefix(*line, "fatal: "))
            reason = *line;
    error_set(err, "git %s failed: %.500s", call->verb, reason);
    return status >= EXIT_SIGNALLED || after_prefix(reason, "cannot start ") ? -1 : status;
}

int git_merge(const struct draft_git *git, const char *tag, const buffer texts[3], buffer *out)
{
    struct call call =
        call_in(&(struct repo){git},
                WORDS("merge-file", "-p", "-L", pool_printf(git->pool, "draft %s", tag), "-L",
                      "base", "-L", pool_printf(git->pool, "checkout %s", tag), "/proc/self/fd/3",
                      "/proc/self/fd/4", "/proc/self/fd/5"));
    call.files = texts;
    int status = run(&call, NULL, out, NULL);
    return status > 0 && !out->count ? -1 : status;
}

int git_do(const struct repo *repo, const char *const *words, const buffer *in, buffer *out,
           struct error *err)
{
    struct call call = call_in(repo, words);
    return run(&call, in, out, err) == 0 ? 0 : -1;
}

int git_list(const struct repo *repo, const char *const *words, const buffer *in, strings *out,
             struct error *err)
{
    struct pool *pool = repo->git->pool;
    struct call call = call_in(repo, words);
    buffer answer;
    int status = run(&call, in, &answer, err);
    *out = (strings){0};
    if (status != 0)
        return status == 1 && same(call.verb, "check-ignore") ? 0 : -1;
    *out = strings_contain(&call.arguments, "-z") ? buffer_pieces(pool, &answer)
                                                  : text_split(pool, buffer_text(&answer), '\n');
    return 0;
}

const char *git_line(const struct repo *repo, const char *const *words)
{
    buffer out;
    if (git_do(repo, words, NULL, &out, NULL) < 0)
        return NULL;
    return pool_strndup(repo->git->pool, buffer_text(&out), strcspn(buffer_text(&out), "\n"));
}

int git_converse(const struct repo *repo, const char *const *words)
{
    struct call call = call_in(repo, words);
    int ends[2];
    errno = ENOENT;
    if (!repo->git->program || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_FD int ours = ends[0], theirs = ends[1];
    return start(&call, theirs, theirs, 0) < 0 ? -1 : fd_take(&ours);
}

/* The user's settings may lie anywhere, so this git reads all, and writes nothing. */
const char *git_user_setting(const struct draft_git *git, const struct caller *caller,
                             const char *key)
{
    struct pool *pool = git->pool;
    const char *workspace = git->draft->workspace;
    struct call call = {git, "config", access(workspace, X_OK) == 0 ? workspace : "/"};
    buffer out;
    add_words(pool, &call.arguments, WORDS("git", "config", "-z", "--path", "--get", key));
    vec_each (variable, &caller->environment)
        if (after_prefix(*variable, "GIT_CONFIG") || after_prefix(*variable, "XDG_CONFIG_HOME="))
            vec_push(pool, &call.environment, *variable);
    set_variable(&call, "HOME", caller->home);
    call.reach = git_reach(git, false, false);
    vec_push(pool, &call.reach, (struct reach){"/", REACH_READ});
    return run(&call, NULL, &out, NULL) == 0 ? buffer_text(&out) : NULL;
}

bool is_object_id(const char *text)
{
    size_t length = text ? strspn(text, DIGITS "abcdef") : 0;
    return (length == 40 || length == 64) && !text[length];
}
