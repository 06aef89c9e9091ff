/* The run's own certificate authority. */
#pragma once

#include "base/error.h"

/* Makes an authority that is valid only for `names`, which are host names and addresses, and has it
 * sign one certificate for them all. Writes the authority's certificate to `public`, and the other
 * with its key to `identity`, as PEM. The authority's key is written nowhere. */
int authority_make(const strings *names, int public, int identity, struct error *err);
