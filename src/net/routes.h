/* Which addresses are the host's own or its neighbours', as its routes have it. */
#pragma once

#include "net/address.h"

int routes_open(void); /* -1 comes with errno */
/* As address_classify(), but a public address may turn out ADDRESS_ATTACHED or ADDRESS_OWN. One
 * about which the kernel will not say is never ADDRESS_PUBLIC. */
enum address_class routes_classify(int routes, const struct in6_addr *address);
