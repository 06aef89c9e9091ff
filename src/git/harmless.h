/* Judges a git config file that somebody replaced, when it cannot be told who. */
#pragma once

#include <stdbool.h>

/* Whether the two differ only in settings that cannot make git run a program. */
bool git_change_is_harmless(const char *before, const char *after);
