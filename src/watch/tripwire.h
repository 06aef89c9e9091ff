/* Tells another process when this one is stopped, which the kernel tells only to its parent. */
#pragma once

/* Returns a descriptor that hangs up at the next stop, or -1. All signals must be blocked. */
int tripwire_lay(void);
