/* The command chooses the names that this process looks up. So it keeps only the right to follow
 * paths and to append to the log: no capability, no file, no socket and no program. */
#include "learn/observe.h"

#include <errno.h>
#include <poll.h>
#include <seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "learn/suggest.h"
#include "policy/lock.h"
#include "records/registration.h"
#include "run/launch.h"
#include "sandbox/confine.h"

enum {
    LINE_LIMIT = 5000,
    BYTE_LIMIT = 1 << 20, /* of paths */
    PATIENCE_MS = 5000,
};

/* The learner's exit status. */
enum result {
    LOGGED_NOTHING,
    LOGGED_ALL,
    LOGGED_PART,
};

struct learner {
    const struct plan *plan;
    int log;
    json_t *logged; /* a set */
    size_t bytes;
    enum result result;
};

static int confine(void)
{
    /* clang-format off */
    static const char *const calls[] = {
        "recv", "recvfrom", "write", "stat", "lstat", "stat64", "lstat64", "newfstatat", "fstatat64",
        "statx", "readlink", "readlinkat", "access", "faccessat", "faccessat2", "geteuid",
        "geteuid32", "getrandom", "time", "clock_gettime", "clock_gettime64", "gettimeofday", "brk",
        "mmap", "mmap2", "munmap", "mremap", "madvise", "sigaltstack", "exit_group",
    };
    /* clang-format on */
    struct error ignored;
    scmp_filter_ctx filter = allocated(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
    int result = prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? -1 : confine_capabilities(&ignored);
    array_each (name, calls)
        if (result == 0)
            result =
                seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(*name), 0);
    result = result ? result : seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

/* The name that the command used, or the real path if the command could change where it leads. */
static const char *name_to_log(const struct layout *layout, const char *asked,
                               const struct resolved *at)
{
    vec_each (link, &at->links)
        if (mount_access(layout_mount_at(layout, link->path)) == ACCESS_WRITE)
            return at->path;
    return path_stays_below(asked + 1) ? asked : at->path;
}

/* Whether the host allows the caller this access and the sandbox does not. A write to a private
 * /tmp does not count, since it was never meant for the host's. */
static bool is_withheld(const struct resolved *at, enum access has, const struct mount *mount,
                        bool writes)
{
    if (at->presence != PATH_FOUND || access(at->path, writes ? W_OK : R_OK) < 0 ||
        mount->kind == MOUNT_PROC || mount->kind == MOUNT_PRIVATE || mount->kind == MOUNT_CACHE)
        return false;
    if (writes)
        return has != ACCESS_WRITE && mount->kind != MOUNT_TEMP;
    return has != ACCESS_READ && has != ACCESS_WRITE;
}

static json_t *judge(struct pool *pool, const struct plan *plan, const struct sighting *sighting)
{
    const struct layout *layout = &plan->layout;
    const char *asked = path_clean(pool, sighting->path), *wanted = asked;
    const struct mount *mount;
    struct resolved at;
    struct error ignored;
    bool writes = sighting->wish != WISH_READ;
    if (path_resolve(pool, asked, &at, &ignored) < 0)
        return NULL;
    bool in_folder = sighting->wish == WISH_ENTRY ||
                     (sighting->wish == WISH_CREATE && at.presence == PATH_MISSING);
    if (in_folder && path_resolve(pool, wanted = path_parent(pool, asked), &at, &ignored) < 0)
        return NULL;
    enum access has = layout_access(layout, &at, &mount);
    if (!is_withheld(&at, has, mount, writes))
        return NULL;

    const struct rule *rule = deliberate_rule(layout, at.path, writes);
    bool in_home = path_below(at.path, plan->facts->home.path);
    enum key key = !writes ? KEY_READ : in_home ? KEY_PRIVATE : KEY_WRITE;
    const struct setting *lock = lock_against(&plan->facts->policy, plan, key, at.path);
    const char *origin = origin_text(pool, rule ? &rule->origin : &mount->rule->origin);
    const char *path = name_to_log(layout, wanted, &at);
    const char *objection = rule   ? pool_printf(pool, "it is so on purpose, by %s", origin)
                            : lock ? lock_advice(pool, lock, key)
                                   : NULL;
    return json_pack("{ss ss ss so ss ss so so* so*}", "time", format_time(pool, time(NULL)),
                     "verdict", "denied", "via", "file", "path",
                     json_text(in_folder ? path_join(pool, path, path_name(asked)) : path),
                     "access", writes ? "write" : "read", "reason",
                     has == ACCESS_READ ? "read-only" : "hidden", "rule", json_text(origin),
                     "folder", in_folder ? json_text(path) : NULL, "objection",
                     objection ? json_text(objection) : NULL);
}

static void log_sighting(struct learner *l, const struct sighting *sighting)
{
    AUTO_POOL struct pool pool = {0};
    json_auto_t *line = judge(&pool, l->plan, sighting);
    if (!line)
        return;
    const char *key = pool_printf(&pool, "%s %s", json_field(line, "access"),
                                  json_field(line, json_field(line, "folder") ? "folder" : "path"));
    if (json_object_get(l->logged, key))
        return;
    json_object_set_new(l->logged, key, json_null());
    l->bytes += strlen(key);
    bool fits = json_object_size(l->logged) <= LINE_LIMIT && l->bytes <= BYTE_LIMIT;
    l->result =
        fits && json_write(l->log, json_incref(line), JSON_COMPACT) == 0 ? LOGGED_ALL : LOGGED_PART;
}

static enum result serve(const struct plan *plan, int sightings, int log)
{
    struct learner l = {plan, log, allocated(json_object())};
    struct sighting sighting;
    ssize_t length = 0;
    if (fd_close_others((int[]){sightings, log}, 2) < 0 || confine() < 0)
        return LOGGED_PART;
    while (l.result != LOGGED_PART &&
           (length = recv(sightings, &sighting, sizeof(sighting), 0)) > 0)
        if ((size_t)length > offsetof(struct sighting, path) && !((char *)&sighting)[length - 1])
            log_sighting(&l, &sighting);
    return length < 0 ? LOGGED_PART : l.result;
}

/* Init sends its socket at the first call that it observes. */
static int start(struct launch *l)
{
    pid_t *learner = launch_part(l, &learn_feature);
    struct error err;
    if (l->message->kind != MESSAGE_SIGHTINGS)
        return 0;
    AUTO_FD int log = log_create(l->pool, &registration_of(l)->record, &err);
    *learner = log < 0 ? -1 : child_fork();
    if (*learner == 0)
        _exit((int)serve(l->plan, l->message_fd, log));
    if (*learner < 0)
        report_notice("--learn can log nothing: %s", log < 0 ? err.text : strerror(errno));
    return 0;
}

/* Waits for the log to be whole, and says how to go on. */
static int finish(struct launch *l)
{
    pid_t *learner = launch_part(l, &learn_feature);
    const struct plan *plan = l->plan;
    if (*learner <= 0)
        return 0;
    AUTO_FD int process = (int)syscall(SYS_pidfd_open, *learner, 0);
    if (poll(&(struct pollfd){process, POLLIN}, 1, PATIENCE_MS) != 1)
        (void)kill(*learner, SIGKILL);
    int status = child_wait(*learner);
    *learner = 0;
    if (status < 0 || status > LOGGED_ALL)
        report_notice(
            "--learn's log is incomplete: the disk is full, or more than 5,000 files were "
            "refused; admit those in crewrt log --suggest %s, and run again",
            plan->run);
    else if (status == LOGGED_ALL)
        report_note("some files were hidden or read-only; see crewrt log --suggest %s", plan->run);
    else
        report_note("the command lacked no file that it could have used outside");
    return 0;
}

static int parse_names(struct pool *pool, struct setting *setting, struct error *err)
{
    if (same(key_table[setting->key].section, "suggest") && strchr(setting->text, '/'))
        return fail(err, "write patterns for the name of one file or folder, with no /");
    return 0;
}

const struct feature learn_feature = {
    .parse = parse_names,
    .plan[PLAN_DECIDE] = observe_calls,
    .run_part = PART(pid_t, 0),
    .run = {[RUN_MESSAGE] = start, [RUN_CONCLUDE] = finish},
    .observe = observe_call,
};
