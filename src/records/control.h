/* The socket on which a launcher takes requests from other crewrt commands. A connection carries
 * one JSON object whose "request" names what is wanted, and one back, with "error" on failure.
 *
 * The socket lies in the hidden state folder, but a sandbox with another data root may see that.
 * So each side checks that the other is the same user in the same pid namespace, which nothing in
 * any sandbox is. A pid can be used again, so the client also proves it with a descriptor of that
 * namespace, which nothing in a namespace below can obtain. */
#pragma once

#include "records/runs.h"

struct control {
    int ready; /* readable when control_serve has something to do; or -1 */
    int listener, parent;
};

struct control_request {
    const char *name;
    json_t *body;
    int connection;
};

typedef void request_handler(void *context, const struct control_request *request);

/* The launcher's side. None of these functions waits for a client. */
int control_listen(struct control *control, const struct record *record, struct error *err);
/* From now on, the end of the process that started this one counts as a request to stop. */
int control_watch_parent(struct control *control, struct error *err);
/* Hands over the next request, if one has come in. */
void control_serve(struct control *control, request_handler *handle, void *context);
/* Sends the members, which may be NULL, and releases them. */
void control_reply(int connection, json_t *members);
void control_refuse(int connection, const char *why);
void control_close(struct control *control);

/* The client's side. Sends the request, which it releases, and returns the connection. ESRCH means
 * that the run has ended. */
int control_send(const struct run *run, json_t *request, struct error *err);
/* Sends the request and returns the answer, or NULL if the run is suspended, has refused the
 * request or has ended. The caller closes `connection`. */
json_t *control_ask(const struct run *run, json_t *request, int *connection, struct error *err);
/* Whether a signal has stopped the launcher, so that it answers nothing. */
bool run_is_suspended(const struct run *run);
