/* The credentials that the helper holds, and which requests each is for. */
#pragma once

#include <event2/buffer.h>

#include "base/json.h"
#include "proxy/proxy.h"

/* Reads the configuration's "lending", which may be NULL, and has to last. */
int lent_keys_read(json_t *lending, struct error *err);
/* The credential of this name that a listener on this port stands for, or NULL. */
const struct service *lent_key_named(const char *name, uint16_t port);
/* Replaces a key's value, given the text of an ADD_VALUE. */
void lent_keys_renew(char *assignment);
/* After a 401 for this version of the value: asks for another, and says whether one may come. */
bool lent_key_may_recover(const struct lent_key *key, unsigned version);

/* Whether a credential applies at a real URL with this host name, on any port. */
bool lent_keys_have_name(const char *name);
/* A credential that applies at a real URL on this host and port, or NULL. */
const struct lent_key *lent_key_on(const struct host *server);
/* Whether the URL is the key's own or lies under it, by whole segments. */
bool lent_key_covers(const struct lent_key *key, const struct url *url);
bool lent_key_takes(const struct lent_key *key, const char *method);
/* Writes the header's line. This is the one place where a credential's value is written. */
void lent_key_write(const struct lent_key *key, struct evbuffer *out);

/* Tells the launcher if this server's token was scrubbed. `status` is 401 or 403, or 0 for a
 * tunnel, in which the answer cannot be seen. */
void report_tokenless(const struct url *url, unsigned status);
