/* Takes the entries and listeners that the launcher adds while the run goes on. */
#pragma once

#include "proxy/proxy.h"

void additions_start(struct proxy *proxy);
/* Has the launcher make the addresses of names lead here, and waits until they do. */
void additions_open_names(struct proxy *proxy);
