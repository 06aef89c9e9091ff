/* What the launcher says of git at the end of a run, about things that no audit can mend. */
#pragma once

#include "git/watcher.h"

/* The HEAD of the main work tree, if the command could change it; else NULL. */
const char *git_main_head(const struct watcher *w);
/* `main_head` is what the function above gave at the start. */
void git_report_closing(const struct watcher *w, const char *main_head);
