/* What is left to take, as git's patches. */
#pragma once

#include "draft/changes.h"

enum patch_form {
    PATCH_TEXT,   /* a binary file is only said to differ */
    PATCH_BINARY, /* git apply takes it whole */
};

typedef VEC(buffer) patches;

/* A folder in the draft, which the worker must be able to write, and its caller removes. */
const char *patch_scratch_make(struct pool *pool, const struct draft *draft, struct error *err);
/* Gives a patch for each change in the list. It may be empty, and may hold any bytes. */
int patches_make(struct changes *changes, const char *scratch, enum patch_form form, patches *out,
                 struct error *err);
/* What git apply says of them all with --stat or --numstat. */
int patches_summarize(const struct changes *changes, const patches *all, const char *option,
                      buffer *out, struct error *err);
