/* Reads what the user's own settings say about credentials: a gateway's URL, and its key. */
#pragma once

#include "base/feature.h"

extern const struct feature gateways_feature;
