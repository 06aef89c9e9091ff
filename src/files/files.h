/* Files that exist only inside: [file PATH], and filesystem.copy's, which belong to the caller. */
#pragma once

#include "plan/planner.h"

/* A path at which the sandbox may need a file or folder that the host lacks. */
struct new_path {
    struct resolved at;
    const char *nearest;         /* the nearest folder above it that the host has */
    const struct setting *first; /* the first line of its [file], or NULL for the home */
};

typedef VEC(struct new_path) new_paths;

extern const struct feature files_feature; /* its part of a plan is new_paths */
