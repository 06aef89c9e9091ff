/* What is left to take, as git's patches. */
#pragma once

#include "draft/changes.h"

/* Gives each change its patch. `scratch` is an empty folder in the draft, which the worker can
 * write. Without `binary`, a binary file is only said to differ. */
int patches_make(struct changes *changes, const char *scratch, bool binary, struct error *err);
/* What git apply says of them all with --stat, or of one with --numstat. */
int patches_summarize(const struct changes *changes, const struct change *only, buffer *out,
                      struct error *err);
