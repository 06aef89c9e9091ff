/* Leaves the helper with the descriptors that it has, and with making TCP connections. */
#pragma once

#include "base/error.h"

int confine(struct error *err);
