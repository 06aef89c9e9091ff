/* What the files that make a plan share. The steps are in the order of plan_make. */
#pragma once

#include "git/files.h"
#include "plan/matches.h"
#include "plan/plan.h"

struct planner {
    struct pool *pool;
    const struct host_facts *facts;
    const struct policy *policy;
    struct plan *plan;
    struct error *err;
    struct matches matches;

    /* What the steps about the user's set-up leave for later ones. */
    git_files git_user;
    strings aliases; /* NAME=PATH, for each cache.alias that holds */
    struct {
        unsigned asked;           /* a bit for each setting that asks git to sign */
        const char *format, *key; /* each may be NULL */
    } signing;
};

PRINTF(2, 3) void planner_warn(struct planner *p, const char *format, ...);

/* rules.c. Adds a rule for a resolved path, and the rules that keep its links in place. */
struct rule *rule_add(struct planner *p, enum mount_kind kind, unsigned flags,
                      const struct resolved *at, struct origin origin);
int rule_add_path(struct planner *p, enum mount_kind kind, unsigned flags, const char *path,
                  struct origin origin);
/* The literal path and the glob's matches. `covers`: also the folders that could hide a match. */
int setting_paths(struct planner *p, const struct setting *setting, bool covers, strings *out);

/* private.c. A private copy of a path, with RULE_SCRUBBED, RULE_FOR_RUN or neither. It takes a
 * layout_decide between this and plan_copies. */
int rule_add_private(struct planner *p, const char *path, unsigned flags, struct origin origin);

int plan_network(struct planner *p);
int plan_helper(struct planner *p);
int plan_credentials(struct planner *p);
int plan_resolver(struct planner *p);
int plan_defaults(struct planner *p);
int plan_system(struct planner *p);
int plan_host_caches(struct planner *p);
int plan_rules(struct planner *p);
int plan_private(struct planner *p);
int plan_git(struct planner *p);
int plan_lock(struct planner *p); /* the part that takes real paths; policy/lock.c has the rest */
/* symlink_check.c. Lays the rules out, and refuses those that a planted link would widen. */
int plan_layout(struct planner *p);
int plan_tools(struct planner *p);
int plan_environment(struct planner *p);
int plan_nesting(struct planner *p);
int plan_copies(struct planner *p); /* private.c: scrubs the files that the layout shows */
int plan_mentions(struct planner *p);
int plan_files(struct planner *p);
int plan_leading_folders(struct planner *p);
int plan_git_copies(struct planner *p);
int plan_watched(struct planner *p);
int plan_sockets(struct planner *p);
int plan_git_warnings(struct planner *p);

/* layout.c. Turns the rules into mounts, and needs nothing but the rules. It can be done again. */
void layout_decide(struct pool *pool, struct layout *layout);
/* excerpt.c. Cuts down the contents of the file at a real path, if an [excerpt] names it. Returns
 * NULL, or why the file must stay hidden. */
const char *excerpt_apply(struct planner *p, const char *path, buffer *file);
/* credentials_inside.c. Adds the file of authorities, if TLS is ended; and sets the variables. */
int bundle_add(struct planner *p);
void credentials_set_variables(struct planner *p);
/* logins.c. Once it is known which credentials are lent. */
void logins_check(struct planner *p);
/* network.c. Adds the listeners of one `forward` or `publish`. */
int plan_ports(struct planner *p, const struct setting *setting);
const char *network_no_proxy(const struct network *network); /* for the command */
/* Adds a listener on a port that no other has. */
int listener_add_free(struct planner *p, enum listener_kind kind, struct origin origin);
