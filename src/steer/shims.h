/* Shims: scripts with an agent's name, which start it in crewrt. */
#pragma once

#include "plan/planner.h"

/* The shims' folder. No sandbox sees it, since it is in the default data root. */
const char *shims_folder(struct pool *pool, const struct caller *caller);
/* Writes a shim that repeats the request's options. */
int shim_write(struct pool *pool, const struct caller *caller, const struct request *request,
               const char *name, struct error *err);
/* Hides each script that calls crewrt run, a shim or the user's own, which the search for the
 * command's name would find before the program. */
int hide_wrappers(struct planner *p);
