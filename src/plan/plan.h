/* The plan: all that a run will do, as plain data. `explain` prints it and the sandbox carries it
 * out. Making one looks at the host, and changes nothing. */
#pragma once

#include "base/feature.h"
#include "plan/host_facts.h"

/* On one path the first of these wins, but see layout.c. */
enum mount_kind {
    MOUNT_PROC,
    MOUNT_DEV, /* an empty folder, like MOUNT_HIDE */
    MOUNT_PTS,
    MOUNT_HIDE, /* an empty, read-only folder, or an unreadable file */
    MOUNT_TEXT, /* a read-only file that holds `text`; an empty one may be given a source */
    MOUNT_CACHE,
    MOUNT_WRITE,
    MOUNT_DEVICE,
    MOUNT_MIRROR, /* like MOUNT_READ, with room for new entries; an overlay if it has `text` */
    MOUNT_READ,
    MOUNT_PRIVATE,  /* a writable copy at `source`, laid over `lower` and then `text`, if any */
    MOUNT_REDIRECT, /* a link to `text`, mounted over a file; the copy lies at its end */
    MOUNT_HOME,     /* `source` if it has one, else a new folder with a copy of `lower` */
    MOUNT_TEMP,     /* an empty, writable folder, or an alias of the sandbox's own path `text` */
    MOUNT_PROTECT,
    MOUNT_LINK,   /* not a mount: a link to `text`, in a folder that hides the host's */
    MOUNT_FOLDER, /* not a mount: a folder of mode 0700 in the cache */
    MOUNT_COPY,   /* not a mount: a private file, put in a folder that is private itself */
    MOUNT_PIN,    /* not a mount: the path cannot be renamed or removed */
};

enum rule_flag {
    RULE_ROOT = 1 << 0,        /* a data or cache root */
    RULE_MADE = 1 << 1,        /* `run` makes it if it is missing */
    RULE_BUILT_IN = 1 << 2,    /* it gives way to someone's own rule */
    RULE_ABSENT = 1 << 3,      /* if missing now, it is disarmed should the command create it */
    RULE_PLUMBING = 1 << 4,    /* of no interest to explain's reader */
    RULE_WITHHELD = 1 << 5,    /* left out before the layout, for the reason in `skipped` */
    RULE_HOST_ONLY = 1 << 6,   /* about the host's file, not the private home's at that path */
    RULE_GIT = 1 << 7,         /* made by git.protect */
    RULE_SYSTEM = 1 << 8,      /* a read of one of the system's folders */
    RULE_BESIDE = 1 << 9,      /* hides what lies beside the workspace, unless a grant shows it */
    RULE_HOST_CACHE = 1 << 10, /* hides a package cache of the user's, unless it is writable */
    RULE_LEADING = 1 << 11,    /* protects the private home's folders that lead to the workspace */
    RULE_SCRUBBED = 1 << 12,   /* a private file that holds `contents` */
    RULE_FOR_RUN = 1 << 13,    /* a private folder whose changes go when the run ends */
    RULE_OWN_FOLDER = 1 << 14, /* a private folder or mirror that lasts, and starts empty */
    RULE_DRAFT = 1 << 15,      /* a write that a draft stands in for, so it always gets a row */
};

/* What one line, or one default, asks for one path. */
struct rule {
    enum mount_kind kind;
    unsigned flags;
    struct resolved at;
    const char *text;
    struct origin origin;
    const char *skipped; /* why it changes nothing, or NULL */
    size_t order;
    const char *contents; /* see RULE_SCRUBBED */
    strings removed;      /* the names of the values that scrubbing took out of `contents` */
};

struct pin {
    const char *path; /* below the mount */
    bool is_folder;
    bool optional, may_vanish; /* as for a mount */
};

struct mount {
    enum mount_kind kind;
    const char *path;
    const char *source;       /* on the host; NULL for a MOUNT_PROTECT of what is already there */
    const char *lower, *work; /* overlayfs's other two folders, if `source` is an upper layer */
    const char *text;
    bool is_folder;
    bool optional;   /* left out if it is not there when the time comes */
    bool closed;     /* a hidden folder that cannot be listed either */
    bool guarded;    /* the host could drop it by replacing the file */
    bool may_vanish; /* the host's git may remove it during the start; the watcher is then told */
    dev_t device;    /* with `inode`, what `source` must still be; 0 for anything */
    ino_t inode;
    /* These two are for init, which gets a plan more than once; see run/init_plan.c. */
    bool deferred;        /* it is not to be built yet */
    size_t early;         /* its index in the last plan plus one, if it is built already; or 0 */
    size_t parent;        /* the index of the mount that it lies in */
    VEC(struct pin) pins; /* parents first */
    const struct rule *rule;
};

/* The real source of a row (an entry of layout.mounts). Some are known only once they are leased or
 * made, so preparing a run fills in one for each row, and leaves the plan as it is. */
struct mount_source {
    const char *path; /* NULL gives the cache an empty folder */
    const char *lower, *work;
    dev_t device;
    ino_t inode;
};

enum access {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_PRIVATE, /* writable, but not the host's path */
    ACCESS_WRITE,
};

struct layout {
    VEC(struct rule) rules;
    VEC(struct mount) mounts; /* parents first; the first is "/" */
    strings absent;           /* missing paths in writable places, of RULE_ABSENT */
    size_t decided;           /* how many rules there were when the mounts were decided */
};

struct variable {
    const char *name, *value;
    struct origin origin;
    bool confidential; /* the value came from the caller, and is not to be shown */
};

/* A socket that listens in the sandbox's network from the start, and is served from outside. */
struct port {
    uint16_t number;
    bool datagrams;
    bool everywhere; /* and not only on 127.0.0.1 */
    bool shared;     /* with other sockets of ours */
    bool resets;     /* it has no port, and gets a copy of each refusal of a connection */
};

/* A folder of the host's that the command gets a draft of. */
struct drafted {
    const char *path;
    const char *source; /* where the draft keeps it; NULL until the draft has been made */
};

struct plan {
    const struct host_facts *facts;
    const char *run; /* its ID */
    strings command;
    const char *cwd;
    struct layout layout;
    VEC(struct drafted) drafted;
    void **parts; /* see plan_part */

    const char *cache; /* $CREWRT_CACHE */

    const char *home;                   /* $HOME */
    const char *home_source, *skeleton; /* each may be NULL */
    const char *private;         /* the folder of private copies, which lasts like the home */
    const char *private_for_run; /* another, which goes when the run ends */

    VEC(struct variable) variables; /* by name */
    strings environment;            /* the same, as NAME=VALUE */
    bool own_network;
    VEC(struct port) ports;

    bool host_proc;
    enum nesting nesting;
    struct origin nesting_from;
    bool nesting_refused; /* only a file that a run could have written asked for it */
    strings socket_paths; /* under which the host's Unix sockets can be reached */
    uint64_t timeout, max_processes, max_open_files, tmp_size; /* or NO_LIMIT */
    uint64_t kill_after;                                       /* seconds from TERM to KILL */
    strings allowed_syscalls, denied_syscalls;
    strings observed_syscalls; /* which init sees before they go on */
    strings warnings;
};

/* The facts must be complete. Nothing changes the plan afterwards. */
int plan_make(struct pool *pool, const struct host_facts *facts, struct plan *out,
              struct error *err);

/* The draft that the command gets in place of the host's path, or NULL. */
const struct drafted *plan_drafted(const struct plan *plan, const char *path);

/* What a feature has added to the plan. */
static inline void *plan_part(const struct plan *plan, const struct feature *feature)
{
    return *parts_slot(plan->parts, feature);
}

/* The deepest mount at or above a real path. */
const struct mount *layout_mount_at(const struct layout *layout, const char *path);
/* `text` is the row's or the rule's, by which an alias of the cache is known. */
const char *mount_kind_name(enum mount_kind kind, const char *text);
enum access mount_access(const struct mount *mount);
/* What the command can do with a path as someone typed it, and the mount that decides. */
enum access layout_access(const struct layout *layout, const struct resolved *path,
                          const struct mount **decided_by);
