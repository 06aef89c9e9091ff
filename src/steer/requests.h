/* Takes what `stop`, `exec` and `grant` ask of a running sandbox. */
#pragma once

#include "base/feature.h"

extern const struct feature steer_feature;
