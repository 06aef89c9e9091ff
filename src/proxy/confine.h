/* Confines the helper to the descriptors that it has, and to opening TCP and UDP sockets. */
#pragma once

#include "base/error.h"

int confine(struct error *err);
