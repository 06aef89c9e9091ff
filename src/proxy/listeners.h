/* Accepts connections, up to the limit, and hands each to what its listener stands for. */
#pragma once

#include "proxy/proxy.h"

/* Takes the launcher's additions, from now on until it has ended. */
void listeners_start(void);
/* Has the launcher make the addresses of names lead here, and waits until they do. */
void listeners_open_names(void);
