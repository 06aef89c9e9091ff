/* The certificate authority that only sandboxes trust. */
#pragma once

#include "base/error.h"

/* Makes an authority that is valid only for `names`, which are host names and addresses, and has it
 * sign one certificate for them all. Writes the authority's certificate, and then the other
 * with its key, as PEM. The authority's key is written nowhere. */
int authority_make(const strings *names, int fd, struct error *err);
