/* How a feature joins a run. The core calls these hooks without knowing whose they are, and each
 * may be NULL. src/cli/features.c has the table. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct channel_message;
struct host_facts;
struct launch;
struct notifier;
struct plan;
struct planner;
struct policy;
struct policy_files;
struct reaper;
struct seccomp_notif;
struct setting;
struct variables;

/* See plan/plan.c. Only the last two stages must do without system calls. */
enum plan_stage {
    PLAN_WANT,      /* name paths */
    PLAN_FOLLOW,    /* add what those lead to, knowing what shows so far */
    PLAN_VARIABLES, /* add to the environment */
    PLAN_CONTENTS,  /* read the files that are to be shown in another form */
    PLAN_REVIEW,    /* look at all that is wanted, and warn */
    PLAN_GENERATE,  /* in the second pass: add what is made from the final environment */
    PLAN_DECIDE,    /* the mounts are final too */
    PLAN_STAGES,
};

/* See run/launch.c. A failure before RUN_STARTED refuses the run, and later hooks cannot fail. */
enum run_moment {
    RUN_CHECK,     /* nothing has been made yet */
    RUN_CLAIM,     /* the state folder is open: take locks and leases */
    RUN_PREPARE,   /* the home is there: fill in the sources of mounts */
    RUN_BEGIN,     /* init is about to get the plan */
    RUN_MEANWHILE, /* init builds the mounts, and the command waits for this */
    RUN_STARTED,   /* the command runs */
    RUN_MESSAGE,   /* init has sent something that the core has no use for */
    RUN_SIGNAL,    /* the launcher has got a signal, and is about to act on it */
    RUN_FAILED,    /* the sandbox has not started: add the cause and the remedy to the error */
    RUN_SUSPEND,   /* the launcher is about to stop, as after Ctrl-Z */
    /* From here on, the features are called in reverse order. */
    RUN_ENDED,    /* nothing runs inside any more, and perhaps nothing did */
    RUN_CONCLUDE, /* init is gone, and the outcome is known */
    RUN_CLOSE,    /* give everything back, however far the run came */
    RUN_MOMENTS,
};

/* Memory of a feature's own, which starts as a copy of `initial`. */
struct part {
    size_t size;
    const void *initial;
};

#define PART(type, ...)             \
    {                               \
        sizeof(type), &(const type) \
        {                           \
            __VA_ARGS__             \
        }                           \
    }

struct feature {
    /* Called before any policy is chosen, to fill in what [match] needs to know of the command. */
    void (*read_command)(struct pool *pool, const struct policy_files *files, struct variables *v);
    /* Checks the value if the key is one of the feature's own, and ignores all other keys. */
    int (*parse)(struct pool *pool, struct setting *setting, struct error *err);
    /* Called after each stage of the policy has been resolved. */
    int (*refine)(struct pool *pool, struct policy *policy, struct error *err);
    /* The line that forbids the user to give a setting, or NULL. `plan` may be NULL. */
    const struct setting *(*forbids)(const struct policy *policy, const struct plan *plan,
                                     const struct setting *wish);

    /* These add facts: `locate` about a possible workspace, `complete` those that only runs
     * need. */
    int (*locate)(struct pool *pool, struct host_facts *facts, struct error *err);
    int (*complete)(struct pool *pool, struct host_facts *facts, struct error *err);

    struct part plan_part;
    int (*plan[PLAN_STAGES])(struct planner *p);

    struct part run_part;
    int (*run[RUN_MOMENTS])(struct launch *launch);

    /* Called in the command's process, once it has the plan and while it still has capabilities. */
    int (*arrive)(const struct plan *plan, int channel, struct error *err);

    /* The rest run in init. */
    struct part init_part;
    /* Sees each message from the launcher before the core does, and may take its descriptor. */
    void (*instructed)(struct reaper *reaper, const struct channel_message *message, int *fd);
    /* A child of init's has ended. */
    void (*reaped)(struct reaper *reaper, pid_t pid, int status);
    /* Whether this is one of the plan's observed calls, which then goes on as it is. */
    bool (*observe)(struct notifier *notifier, const struct seccomp_notif *call);
};

/* The table of features, which ends with NULL. Each program defines its own. */
extern const struct feature *const features[];

#define feature_each(name) for (const struct feature *const *(name) = features; *(name); (name)++)

/* One part for each feature of the table. `which` is plan_part, run_part or init_part. */
#define parts_new(pool, which) parts_copy((pool), offsetof(struct feature, which))
void **parts_copy(struct pool *pool, size_t offset);
/* The slot of a feature's part in an array from parts_new. */
NEVER_NULL void **parts_slot(void **parts, const struct feature *feature);
