/* Java's file of trusted authorities, which is not PEM. */
#pragma once

#include "base/error.h"

/* Reads a store in the JKS format from `in`, and writes it to `out` with one more certificate. */
int java_store_extend(const char *pem, int in, int out, struct error *err);
