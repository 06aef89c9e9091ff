/* Accepts connections, up to the limit, and hands each to what its listener stands for. */
#pragma once

#include "proxy/proxy.h"

void listeners_start(struct proxy *proxy);
