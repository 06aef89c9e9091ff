/* The user's own set-up: what the caller's environment and git's configuration name in places that
 * are hidden. It is added to a finished layout, so each part can ask what is visible already. */
#pragma once

#include "plan/planner.h"
#include "plan/writable.h"
#include "scrub/places.h"

extern const struct feature tools_feature;
/* Reads what the user's own settings say about credentials: a gateway's URL, and its key. */
extern const struct feature gateways_feature;

/* The state of a pass that shows paths which no rule names, and the limits on what it may show. */
struct exposure {
    struct planner *p;
    strings barred;  /* sorted: the roots, and what a rule that is not built in denies */
    strings guarded; /* the roots and homes, which no shown folder may contain */
    strings hidden;  /* sorted: the folders that are hidden by default, such as /run */
    struct writable writable;
    strings shown;
    strings named[2]; /* the paths named so far by trusted files, and by the others */
    strings secrets;  /* the real paths of filesystem.secret, once they are needed */
    bool spares_home; /* a deny above the home does not count within it */
    bool failed;      /* the error is in the planner */
};

/* expose.c */
struct exposure exposure_begin(struct planner *p);
/* Whether the path leads to the same thing inside as on the host, or to a copy of it. */
bool is_shown(const struct layout *layout, const struct resolved *at);
/* Like is_shown(), for a path as it is named, where a copy may have taken a link's place. */
bool is_readable_inside(const struct planner *p, const char *path);
bool is_resolved_inside(const struct planner *p, const struct resolved *at);
/* Whether the path passes through a link in whose place the copy lies. */
bool passes_through_copy(const struct resolved *at, const char *copy);
/* Whether no run could have written this real path. */
bool is_trusted(struct exposure *e, const char *path);
/* Advice, to end a message, on how to trust a path again. It is "" unless an earlier run is why. */
const char *trust_advice(struct writable *w, const char *path);
/* Resolves a path. Returns false if it is missing, or a run could have planted a link on the
 * way. */
bool follow_trusted(struct exposure *e, const char *path, struct resolved *out);
/* Resolves a path, even a missing one. Returns false under /dev and /proc, which are the run's. */
bool follow_named_path(struct pool *pool, const char *path, struct resolved *out);
/* A path as a tool takes it, which may start with ~ or be relative to a folder. */
const char *path_named(struct pool *pool, const struct host_facts *facts, const char *folder,
                       const char *path);
/* Why neither settings nor an agent's option can show the path, or NULL. */
const char *why_never_named(struct exposure *e, const struct resolved *at);
/* Whether filesystem.secret covers it, by its place or by any name that it goes by. */
bool is_secret(struct exposure *e, const struct resolved *at);
bool may_expose(const struct exposure *e, const struct resolved *at);
/* Makes a path readable if it may be, and says whether it is. */
bool expose(struct exposure *e, const struct resolved *at, struct origin origin);

/* programs.c */
void expose_programs(struct exposure *e);
/* Where a link in a real folder leads. A leading ".." is resolved here, to save system calls. */
const char *link_end(struct pool *pool, const char *folder, const char *target);
/* Shows what the programs in a real folder need. */
void expose_needs(struct exposure *e, const char *folder, struct origin origin);
/* Shows what one program needs: its interpreter, and what lies beside it. */
void expose_program_needs(struct exposure *e, const struct resolved *at, struct origin origin);

/* settings.c */
/* What is scrubbed stays so in a folder that is newly shown. `flags` is RULE_BUILT_IN or 0. */
void keep_scrubbed_in(struct exposure *e, const char *folder, unsigned flags, struct origin origin);
/* Scrubs a file, if there is one, in a folder that is shown. */
void scrub_shown(struct exposure *e, const char *path, struct origin origin);
/* Applies the rest of a [toolchain] to a folder that has its mark. */
void guard_toolchain(struct exposure *e, const char *prefix, const struct setting *mark);
/* Copies the files that tools look for in each folder above a project. */
void copy_settings_above(struct exposure *e);

/* installed.c */
void expose_installed(struct exposure *e);

/* links.c */
void plan_links(struct planner *p);
/* Where a path lies inside: the host's links count only if they are there too. */
const char *inside_path(const struct planner *p, const char *path);
/* Whether the mount is the sandbox's own, so that a link can be made in it. */
bool takes_links(const struct mount *in);
void add_link(struct planner *p, const char *place, const char *target, struct origin origin);

/* typed.c. The first adds to the policy, and the second refuses what must not be granted. */
int grant_typed(struct pool *pool, struct host_facts *facts, struct error *err);
int check_typed(struct exposure *e);
/* The path that the agent takes an option's value for. */
const char *typed_path(struct pool *pool, const struct host_facts *facts, const char *value);

/* values.c */
value_parser tools_parse;
/* Whether a line of this key and group is a pattern for the text. */
bool group_matches(const struct planner *p, enum key key, const char *group, const char *text);

/* The feature's other steps. */
int plan_nesting(struct planner *p);
int plan_mentions(struct planner *p);
