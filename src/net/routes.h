/* Which addresses are the host's own or its neighbours', as its routes have it. */
#pragma once

#include "net/address.h"

int routes_open(void); /* Returns a netlink socket, or -1 with errno set. */
/* Like address_classify(), but a public address may turn out ADDRESS_ATTACHED or ADDRESS_OWN. If
 * the kernel gives no answer, the result is never ADDRESS_PUBLIC. */
enum address_class routes_classify(int routes, const struct in6_addr *address);
