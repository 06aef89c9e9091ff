/* The command can change a path after it has been read here, and so mislead the log. It could as
 * well have asked for that path, so the log is hostile either way. */
#include "learn/observe.h"

#include <seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "sandbox/channel.h"

enum {
    PATIENCE_SECONDS = 5 /* for a learner that hangs; init must go on enforcing the time-out */
};

enum use {
    LOOKS,
    RUNS,
    OPENS,     /* its flags follow the path */
    OPENS_HOW, /* a pointer to its flags follows the path */
    CREATES,
    CHANGES,
    ADDS,
    REMOVES,
};

/* clang-format off */
static const struct call {
    const char *name;
    enum use use;
    int path; /* the index of the path argument */
    bool at;  /* the argument before the path is a folder's descriptor */
} calls[] = {
    {"openat", OPENS, 1, true}, {"open", OPENS}, {"openat2", OPENS_HOW, 1, true},
    {"newfstatat", LOOKS, 1, true}, {"statx", LOOKS, 1, true}, {"fstatat64", LOOKS, 1, true},
    {"stat", LOOKS}, {"lstat", LOOKS}, {"stat64", LOOKS}, {"lstat64", LOOKS},
    {"access", LOOKS}, {"faccessat", LOOKS, 1, true}, {"faccessat2", LOOKS, 1, true},
    {"readlink", LOOKS}, {"readlinkat", LOOKS, 1, true}, {"chdir", LOOKS},
    {"execve", RUNS}, {"execveat", RUNS, 1, true},
    {"creat", CREATES}, {"rename", CREATES, 1}, {"renameat", CREATES, 3, true},
    {"renameat2", CREATES, 3, true},
    {"truncate", CHANGES}, {"chmod", CHANGES}, {"fchmodat", CHANGES, 1, true},
    {"mkdir", ADDS}, {"mkdirat", ADDS, 1, true}, {"symlink", ADDS, 1}, {"symlinkat", ADDS, 2, true},
    {"link", ADDS, 1}, {"linkat", ADDS, 3, true},
    {"unlink", REMOVES}, {"unlinkat", REMOVES, 1, true}, {"rmdir", REMOVES},
};
/* clang-format on */

int observe_calls(struct planner *p)
{
    for (size_t i = 0; p->facts->learn && i < LENGTH(calls); i++)
        vec_push(p->pool, &p->plan->observed_syscalls, calls[i].name);
    return 0;
}

static const char *path_of(struct pool *pool, const struct seccomp_notif *call,
                           const struct call *kind)
{
    char path[PATH_MAX];
    ssize_t length = call_read(call, kind->path, path, sizeof(path));
    if (length <= 0 || !*path || !memchr(path, '\0', (size_t)length))
        return NULL;
    if (*path == '/')
        return path_clean(pool, path);
    int dir = kind->at ? (int)call->data.args[kind->path - 1] : AT_FDCWD;
    unsigned pid = call_number_in_proc(call);
    const char *folder = read_link(pool, AT_FDCWD,
                                   dir == AT_FDCWD ? pool_printf(pool, "/proc/%u/cwd", pid)
                                                   : pool_printf(pool, "/proc/%u/fd/%d", pid, dir));
    return folder && *folder == '/' ? path_join(pool, folder, path) : NULL;
}

static enum use use_of(const struct seccomp_notif *call, const struct call *kind)
{
    if (kind->use != OPENS && kind->use != OPENS_HOW)
        return kind->use;
    uint64_t flags = kind->use == OPENS ? call->data.args[kind->path + 1] : 0;
    if (kind->use == OPENS_HOW)
        (void)call_read(call, kind->path + 1, &flags, sizeof(flags));
    if (flags & O_CREAT)
        return flags & O_EXCL ? ADDS : CREATES;
    return (flags & O_ACCMODE) == O_RDONLY ? LOOKS : CHANGES;
}

/* Whether the sandbox lacks something for this use of the path. A new file in a writable folder
 * counts too, since it may stand in for one of the host's. */
static bool lacks_access(struct pool *pool, enum use use, const char *path, enum file_wish *wish)
{
    bool exists = access(path, F_OK) == 0;
    *wish = WISH_READ;
    if (use == LOOKS || use == RUNS || (use == REMOVES && !exists))
        return !exists || access(path, R_OK) < 0;
    *wish = WISH_WRITE;
    if (use == CHANGES || (use == CREATES && exists))
        return access(path, W_OK) < 0;
    bool folder_is_open = access(path_parent(pool, path), W_OK) == 0;
    if (use == CREATES) {
        *wish = folder_is_open ? WISH_WRITE : WISH_CREATE;
        return true;
    }
    *wish = WISH_ENTRY;
    return !folder_is_open && exists == (use == REMOVES);
}

/* The launcher starts the learner when it gets the socket. */
static void connect_learner(struct notifier *o)
{
    const struct timeval patience = {PATIENCE_SECONDS, 0};
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return;
    AUTO_FD int theirs = pair[1];
    o->sightings = pair[0];
    (void)setsockopt(o->sightings, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    (void)channel_send(o->channel, MESSAGE_SIGHTINGS, 0, 0, NULL, theirs);
    o->channel = -1;
}

/* The kernel opens a script's interpreter itself, with no call that could be seen. So this gives
 * the last file that an exec would come to. Init reads only what the command could run. */
static const char *last_interpreter(struct pool *pool, const char *path)
{
    for (int depth = 0; depth < INTERPRETER_LIMIT; depth++) {
        char real[PATH_MAX];
        struct stat st;
        if (!realpath(path, real) || stat(real, &st) < 0 || !S_ISREG(st.st_mode) ||
            !(st.st_mode & 0111))
            break;
        AUTO_FD int fd = open_direct(AT_FDCWD, real, O_RDONLY | O_NONBLOCK | O_NOCTTY);
        const char *next = read_interpreter(pool, fd);
        if (!next || *next != '/')
            break;
        path = path_clean(pool, next);
    }
    return path;
}

static void observe(struct notifier *o, const struct seccomp_notif *call, const struct call *kind)
{
    AUTO_POOL struct pool pool = {0};
    struct sighting sighting;
    const char *path = path_of(&pool, call, kind);
    if (path && kind->use == RUNS)
        path = last_interpreter(&pool, path);
    if (!path || strlen(path) >= sizeof(sighting.path) || path_below(path, "/proc") ||
        !lacks_access(&pool, use_of(call, kind), path, &sighting.wish))
        return;
    size_t size = strlen(path) + 1;
    memcpy(sighting.path, path, size);
    if (fd_send(o->sightings, &sighting, offsetof(struct sighting, path) + size, -1) < 0)
        fd_close(&o->sightings);
}

bool observe_call(struct notifier *o, const struct seccomp_notif *call)
{
    array_each (kind, calls) {
        if (call->data.nr != seccomp_syscall_resolve_name_arch(call->data.arch, kind->name))
            continue;
        if (o->channel >= 0)
            connect_learner(o);
        if (o->sightings >= 0)
            observe(o, call, kind);
        return true;
    }
    return false;
}
