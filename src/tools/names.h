/* [names]: the files that the user's own settings name, such as a hook's script, come along.
 * names.c finds the values that name them, commands.c the paths in a command line, and named.c
 * shows each path. */
#pragma once

#include "tools/tools.h"

enum {
    IMPORT_DEPTH = 5 /* as deep as the agents follow imports */
};

/* A file whose contents name other files. */
struct naming {
    struct exposure *e;
    const char *group;
    const char *place, *source; /* its path inside, and its real one; NULL for an argument's JSON */
    const char *title;
    unsigned depth;
    bool is_led_to;             /* reached through a file or link that a run could have made */
    const struct setting *line; /* the line of [names] that the current value matched */
    bool is_after_folder_word;
};

/* names.c */
int follow_names(struct exposure *e);
/* Whether a `file` of [names] is a pattern for the copy at this path. */
bool names_file(const struct setting *line, const char *path);

/* commands.c. Expands $NAME, ${NAME} and ${NAME:-DEFAULT}. `lost` gets a name that is set only
 * outside. */
const char *with_variables(const struct naming *n, const char *word, const char **lost);
void follow_command(struct naming *n, const char *text, bool is_item);

/* named.c. Whether a run could have written the file that names others, or have led to it. */
bool is_suspect(const struct naming *n);
/* Whether a place is named for the first time, and within the limit. */
bool is_newly_named(const struct naming *n, const char *place, bool folder_counts);
bool lies_beside_copies(const struct planner *p, const struct resolved *at);
/* Shows the host's `path` at `place`. Returns whether it is newly named and readable inside. */
bool bring_named(const struct naming *n, const char *place, const char *path, struct resolved *at);

/* markdown.c. The parts of the front matter that hold the commands of this group of [names]. */
const char *front_matter(struct planner *p, const char *group, const char *text);
strings imports_in(struct pool *pool, const char *text, const char *sign);
/* The files below a folder, which is relative to the command's or a pattern for private copies. */
strings files_below(struct planner *p, const char *folder, const char *pattern);

/* mentions.c */
void warn_not_passed(struct planner *p, const char *file, const char *variable);
