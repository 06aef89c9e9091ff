/* Merges two changed versions of a text file. Where both changed the same place, the host's stands.
 */
#pragma once

#include <stdio.h>

#include "copies/version.h"

enum side {
    BASE,
    HOST,
    OWN,
    SIDES
};

enum merge_result {
    MERGE_FAILED = -1, /* with errno set */
    MERGE_CLEAN,
    MERGE_CLASHED,
    MERGE_WHOLE, /* nothing usable was written, and the host's stands as a whole */
    MERGE_UNFIT, /* the texts are not in this format, and nothing was written */
};

/* Writes the result to `out`. `scratch` is a folder that no run can write. */
enum merge_result merge_text(struct version *const sides[SIDES], bool is_git_config, int scratch,
                             int out);

/* JSON by member. Each text is a mapping of a whole file, and ends with a NUL. */
enum merge_result merge_json(const char *const texts[SIDES], const size_t sizes[SIDES], FILE *out);
