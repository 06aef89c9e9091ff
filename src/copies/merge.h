/* Merges two changed versions of a text file. Where both changed one place, the host's wins. */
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
    MERGE_WHOLE, /* nothing was written, and the host's version wins as a whole */
    MERGE_UNFIT, /* nothing was written, since the texts are in another format */
};

/* Writes the result to `out`. `scratch` is a folder that no run can write. */
enum merge_result merge_text(struct version *const sides[SIDES], bool is_git_config,
                             const char *scratch, int out);

/* The rest is for the formats. Each text maps the file at its path, and ends with a NUL. */
struct merger {
    const char *paths[SIDES], *texts[SIDES];
    size_t sizes[SIDES], touched;
    FILE *out;
    bool clashed;
};

/* Counts bytes that were read, and drops the mapped pages now and then to bound the memory. */
void merger_touch(struct merger *merger, size_t bytes);
void merger_put(struct merger *merger, const char *start, const char *end);

enum merge_result merge_json(struct merger *merger);
enum merge_result merge_lines(struct merger *merger);
