/* The watcher does what mounts cannot: it disarms what is new, and has covers put back that the
 * host dropped by replacing a file. It reads hostile files, so it is a process of its own, which
 * can write only where the command can and in the state folder, and can neither mount nor start a
 * program. The launcher mounts and speaks for it. */
#pragma once

#include "git/cover.h"
#include "git/disarm.h"
#include "git/folder_watch.h"
#include "plan/plan.h"

/* One path that is watched. */
struct spot {
    struct git_item *item;
    const struct mount *row;    /* the plan's cover, or NULL */
    const struct rule *awaited; /* a protect or deny that has no row, or NULL */
    struct stamp stamp;         /* at the last look */
    long long missing_since;    /* or 0 */
    long long rests_until;      /* a folder that took long to list is not listed again at once */
    bool is_unsettled;          /* the stamp was too fresh to show a further change */
    bool has_changed;           /* at any time in this run */
    bool is_tainted;            /* the command has been able to write it */
    bool is_private;            /* it is covered by a copy */
    bool needs_pins;            /* the folders above it can still be renamed */
    bool is_queued, is_postponed;
    bool has_trusted;
    git_trusted trusted;
    struct pool pool; /* of `trusted` */
    char said[17];    /* the hash of its last notice */
    struct folder_watch *above, *within;
};

/* A writable folder that the host may rename. */
struct watched_root {
    const char *planned, *now;
    int host, inside;
};

struct watcher {
    struct pool *pool;
    const struct plan *plan;
    struct git_scan scan;
    size_t adopted; /* how many of its items have a spot */
    VEC(struct spot *) spots, queue, postponed;
    VEC(struct watched_root) roots;
    strings vanished; /* what init found gone, and so could neither cover nor pin */
    struct folder_watches watches;
    int view;     /* the sandbox's root */
    int launcher; /* a socket */

    bool is_last;         /* the command is gone */
    long long wait_until; /* how long the last look waits for the host's git */
    bool has_failed;
    size_t notices;
};

enum watcher_message_kind {
    WATCHER_NOTICE,
    WATCHER_COVER,  /* `text` is the host's path. The answer is an errno. */
    WATCHER_FAILED, /* the run must end */
    WATCHER_DONE,
    WATCHER_ADD_ROW, /* from the launcher: watch `text`, and keep it under `cover` */
};

struct watcher_message {
    enum watcher_message_kind kind;
    /* COVER_BIND stands for any private copy. With no target, the copy is only renewed. */
    enum cover_kind cover;
    size_t row; /* of the plan's mounts, or 0 */
    int answer;
    char text[sizeof(((struct error *)0)->text)];
};

/* In the launcher. The first must come before the command starts. */
int watcher_prepare(struct watcher *w, struct error *err);
bool watcher_has_work_left(const struct watcher *w);
void watcher_release(struct watcher *w);
/* Where a path of the plan lies now. */
const char *watcher_follow(struct pool *pool, const struct watcher *w, const char *planned);

/* In its own process. It takes a last look when the launcher shuts the socket. */
_Noreturn void watcher_run(struct watcher *w);

/* Between watcher.c, which decides when to look, and look.c. */
void spot_look(struct watcher *w, struct spot *spot);
bool spot_is_due(const struct spot *spot, struct stamp now, bool is_last);
void spot_trust(struct spot *spot);
int watcher_ask(struct watcher *w, struct watcher_message *message, int fd);
PRINTF(2, 3) void watcher_fail(struct watcher *w, const char *format, ...);
