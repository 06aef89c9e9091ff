/* Freezing by signals, since a plain user has no cgroup to freeze. */
#include "watch/freeze.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "sandbox/reaper.h"
#include "watch/tripwire.h"

enum {
    INTERVAL_MS = 100,
    TRIPWIRE_DELAY_MS = 50, /* a command that ends sooner needs no thread */
};

/* The descriptors that init gets, by the `value` of MESSAGE_KEEPER. */
enum keeper {
    KEEPER_LAUNCHER, /* these two: that process's /proc/PID/stat */
    KEEPER_WATCHER,
    KEEPER_TRIPWIRE, /* a pipe, which hangs up when the launcher is stopped */
    KEEPERS,
};

struct freeze {
    int keepers[KEEPERS]; /* or -1 */
    struct reaper *reaper;
    long long check_at;
    strings stopped_before; /* sorted: names in /proc, which the thaw leaves stopped */
    struct pool pool;
};

/* Init's side */

/* In /proc/PID/stat the state follows the last ')', since the name may hold anything. */
static bool is_stopped(int stat)
{
    char line[128] = "";
    const char *end = pread(stat, line, sizeof(line) - 1, 0) > 0 ? strrchr(line, ')') : NULL;
    return end && after_prefix(end, ") T");
}

/* Returns -1 for an entry of /proc that is no process. */
static int open_process(struct pool *pool, const char *pid, const char *file)
{
    return pid[strspn(pid, DIGITS)]
               ? -1
               : open(pool_printf(pool, "/proc/%s/%s", pid, file), O_RDONLY | O_CLOEXEC);
}

static void note_stopped(struct freeze *freeze)
{
    strings names = {0};
    (void)dir_list(&freeze->pool, AT_FDCWD, "/proc", &names);
    vec_each (name, &names) {
        AUTO_FD int stat = open_process(&freeze->pool, *name, "stat");
        if (is_stopped(stat))
            vec_push(&freeze->pool, &freeze->stopped_before, *name);
    }
}

static void thaw(struct freeze *freeze)
{
    strings names = {0};
    if (!freeze->stopped_before.count || dir_list(&freeze->pool, AT_FDCWD, "/proc", &names) < 0)
        (void)kill(-1, SIGCONT);
    /* The signal goes by descriptor, since the host's /proc has other numbers. The kernel refuses
     * to signal a process outside the sandbox this way too. */
    vec_each (name, &names) {
        AUTO_FD int process = open_process(&freeze->pool, *name, "");
        if (process >= 0 && !sorted_contain(&freeze->stopped_before, *name))
            (void)syscall(SYS_pidfd_send_signal, process, SIGCONT, NULL, 0);
    }
    pool_release(&freeze->pool);
    freeze->stopped_before = (strings){0};
}

static void schedule(struct freeze *freeze)
{
    if (freeze->keepers[KEEPER_TRIPWIRE] >= 0 && !freeze->reaper->is_frozen)
        freeze->check_at = 0;
    else if (!freeze->check_at)
        freeze->check_at = now_ms() + INTERVAL_MS;
}

static void check(void *context)
{
    struct freeze *freeze = context;
    bool was_frozen = freeze->reaper->is_frozen;
    bool must_wait =
        is_stopped(freeze->keepers[KEEPER_LAUNCHER]) || is_stopped(freeze->keepers[KEEPER_WATCHER]);
    if (must_wait && !was_frozen)
        note_stopped(freeze);
    if (must_wait)
        (void)kill(-1, SIGSTOP);
    else if (was_frozen)
        thaw(freeze);
    freeze->reaper->is_frozen = must_wait;
    schedule(freeze);
}

static void on_tripped(void *context)
{
    struct freeze *freeze = context;
    fd_close(&freeze->keepers[KEEPER_TRIPWIRE]);
    check(freeze);
}

/* Any message may mean that the launcher is running again. */
static void on_message(struct reaper *r, const struct channel_message *message, int *fd)
{
    struct freeze *freeze = *parts_slot(r->parts, &freeze_feature);
    if (!freeze->reaper) {
        freeze->reaper = r;
        reaper_await(r, (struct awaited){&freeze->keepers[KEEPER_TRIPWIRE], NULL, on_tripped,
                                         freeze, .only_hangup = true});
        reaper_await(r, (struct awaited){NULL, &freeze->check_at, check, freeze});
    }
    if (message->kind == MESSAGE_KEEPER && *fd >= 0)
        fd_replace(&freeze->keepers[message->value], fd_take(fd));
    else if (message->kind == MESSAGE_KEEPER || r->is_frozen)
        check(freeze);
    schedule(freeze);
}

/* The launcher's side */

/* Takes over the descriptor, which may be -1 with errno set. */
static int give_keeper(const struct launch *l, enum keeper keeper, int descriptor)
{
    AUTO_FD int fd = descriptor;
    return fd < 0 ? -1 : init_tell(&l->init, MESSAGE_KEEPER, (int)keeper, fd);
}

int freeze_with(const struct launch *l, pid_t child)
{
    return give_keeper(l, KEEPER_WATCHER,
                       open(pool_printf(l->pool, "/proc/%d/stat", child), O_RDONLY | O_CLOEXEC));
}

/* If the tripwire cannot be laid, init goes on polling. */
static void lay_tripwire(void *launch)
{
    (void)give_keeper(launch, KEEPER_TRIPWIRE, tripwire_lay());
}

static int begin(struct launch *l)
{
    launch_await(l,
                 (struct awaited){.at = launch_part(l, &freeze_feature), .handle = lay_tripwire});
    if (give_keeper(l, KEEPER_LAUNCHER, open("/proc/self/stat", O_RDONLY | O_CLOEXEC)) < 0)
        return fail(l->err, "cannot hand /proc/self/stat to init: %m");
    return 0;
}

static int want_tripwire(struct launch *l)
{
    *(long long *)launch_part(l, &freeze_feature) = now_ms() + TRIPWIRE_DELAY_MS;
    return 0;
}

static int on_signal(struct launch *l)
{
    if (l->signal == SIGCHLD)
        return init_tell(&l->init, MESSAGE_KEEPER, 0, -1);
    return l->signal == SIGCONT ? want_tripwire(l) : 0;
}

const struct feature freeze_feature = {
    .run_part = PART(long long, 0), /* when to lay the tripwire */
    .run = {[RUN_MEANWHILE] = begin, [RUN_STARTED] = want_tripwire, [RUN_SIGNAL] = on_signal},
    .init_part = PART(struct freeze, {-1, -1, -1}),
    .instructed = on_message,
};
