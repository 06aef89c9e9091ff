/* Reads the socket "additions" of net/protocol.h. */
#include "proxy/additions.h"

#include <poll.h>
#include <unistd.h>

#include "base/fd.h"
#include "proxy/journal.h"
#include "proxy/listeners.h"

/* Returns false once the names are open, or the launcher has gone. */
static bool take_addition(struct proxy *proxy)
{
    struct helper_addition addition = {0};
    struct host entry;
    struct error err;
    int fd = -1;
    if (fd_receive(proxy->config.additions, &addition, sizeof(addition), &fd, 0) <= 0)
        return false;
    if (addition.what == ADD_ENTRY &&
        host_parse_entry(&proxy->pool, addition.entry, &entry, &err) == 0)
        vec_push(&proxy->pool, &proxy->config.rules.allow, entry);
    if (addition.what == ADD_LISTENER && fd < 0)
        journal_warn(proxy->journal,
                     "the network helper has no descriptor left for port %u; raise "
                     "ulimit -n",
                     addition.port);
    if (addition.what == ADD_LISTENER && fd >= 0) {
        struct service *listener = pool_alloc(&proxy->pool, sizeof(*listener));
        *listener = (struct service){.kind = addition.kind, .fd = fd, .port = addition.port};
        listener_start(proxy, listener);
    }
    return addition.what != ADD_NAMES_ARE_OPEN;
}

/* The wait below may have taken what this event announced. */
static void on_addition(int fd, short what, void *context)
{
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0 && take_addition(context))
        continue;
}

void additions_start(struct proxy *proxy)
{
    event_add(allocated(event_new(proxy->base, proxy->config.additions, EV_READ | EV_PERSIST,
                                  on_addition, proxy)),
              NULL);
}

/* The launcher reads reports until the helper has ended, so the answer always comes. */
void additions_open_names(struct proxy *proxy)
{
    const struct helper_report report = {HELPER_WANTS_NAMES};
    if (fd_send(proxy->config.reports, &report, sizeof(report), -1) == 0)
        while (take_addition(proxy))
            continue;
}
