/* The process that logs what the host would have given the command. See observe.h. */
#pragma once

#include "base/feature.h"

extern const struct feature learn_feature;
