/* What is opened in a run's network after it has started, and which ports it publishes. */
#pragma once

#include "base/json.h"
#include "net/network.h"

struct ports {
    struct pool *pool;
    const struct policy *policy;
    int network; /* the sandbox's network namespace, once the helper has started */
    int channel; /* our end of the helper's socket, or -1 */
    bool held;   /* the kernel cannot redirect, so the helper holds each port for names */
    hosts granted;
    VEC(struct listener) published; /* each with the port that it really has */
};

/* Opens a listener on the host or, once the helper runs, inside. */
int ports_listen(struct ports *ports, struct listener *listener, struct error *err);
/* Counts it among the published ones, if it is one. */
void ports_note(struct ports *ports, const struct listener *listener);
/* {"address": "127.0.0.1:4000", "host_port": 4000, "port": 3000} */
json_t *port_json(const struct listener *published);
json_t *ports_json(const struct ports *ports); /* a list of all of them */

/* Sends the helper an addition. `text` may be NULL, and `fd` -1. */
int channel_add(int channel, enum addition_kind what, const char *text, int fd, struct error *err);
/* When the helper is about to give the first name an address: makes such addresses lead to it. */
void ports_open_names(struct ports *ports, const struct network *network);
/* These two widen what the running helper does. */
int ports_add_listener(struct ports *ports, const struct listener *listener, int fd,
                       struct error *err);
int ports_add_entry(struct ports *ports, const struct host *entry, struct error *err);
