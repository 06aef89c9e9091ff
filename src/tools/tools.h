/* The user's own set-up: what the caller's environment and git's configuration name in places that
 * are hidden. It is added to a finished layout, so each part can ask what is visible already. */
#pragma once

#include "plan/planner.h"

/* What may never be shown on the word of a variable or a link. */
struct exposure {
    struct planner *p;
    strings barred;   /* sorted: the roots, and what a rule that is not built in denies */
    strings guarded;  /* the roots and the homes, which no shown folder may contain */
    strings writable; /* sorted: what this run can write, and crewrt's own folders */
    strings trusted;  /* the folders that no run could write, as far as they were asked about */
    strings shown;
    bool spares_home; /* a deny above the home does not count within it */
    bool failed;      /* the planner has the error */
};

/* expose.c */
struct exposure exposure_begin(struct planner *p);
/* Whether the path leads to the same thing inside as on the host, or to a copy of it. */
bool is_shown(const struct layout *layout, const struct resolved *at);
/* The same for a path as it is named, where a copy may have taken the place of a link. */
bool is_readable_inside(const struct planner *p, const char *path);
/* The opposite of run_could_write, for a real path. It is asked often, so it looks at each folder
 * only once. */
bool is_trusted(struct exposure *e, const char *path);
/* Follows a path. It is false if nothing is there, or a run could have planted a link on the way.
 */
bool follow_trusted(struct exposure *e, const char *path, struct resolved *out);
bool may_expose(const struct exposure *e, const struct resolved *at);
/* Makes a path readable if it may be, and says whether it is. */
bool expose(struct exposure *e, const struct resolved *at, struct origin origin);

/* programs.c */
void expose_programs(struct exposure *e);
/* Shows what the programs in a real folder need. */
void expose_needs(struct exposure *e, const char *folder, struct origin origin);

/* settings.c */
/* Scrubs a file, if there is one, in a folder that is shown. */
void scrub_shown(struct exposure *e, const char *path, struct origin origin);
void scrub_environment(struct exposure *e, const char *prefix, bool is_conda, struct origin origin);
/* Copies the files that tools look for in each folder above a project, as far as the home. */
void copy_settings_above(struct exposure *e, struct origin origin);

/* links.c */
void plan_links(struct exposure *e);

/* git/user.c. Shows what the user's configuration names, and notes how git would sign. */
int git_expose_user(struct exposure *e);
/* Gives each "./" in the text's conditions the folder that it stands for in `file`, so that they
 * mean the same in a copy that lies elsewhere. */
const char *git_anchor_conditions(struct pool *pool, const char *text, const char *file);
/* git/signing.c. What GIT_CONFIG_PARAMETERS needs to switch signing off, or NULL if it can stay.
 * The two variables are those inside, and may be NULL. */
const char *git_signing_off(struct planner *p, const char *gnupg_home, const char *ssh_agent);
