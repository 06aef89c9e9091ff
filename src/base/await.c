/* One turn of an event loop. */
#include "base/await.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"

static bool is_due(long long *at)
{
    if (!at || !*at || now_ms() < *at)
        return false;
    *at = 0;
    return true;
}

static struct pollfd poll_entry(const struct awaited *each)
{
    return (struct pollfd){each->fd ? *each->fd : -1, each->only_hangup ? 0 : POLLIN};
}

/* An earlier handler may have closed the descriptor, and opened another under its number. */
static bool is_still_ready(const struct awaited *each)
{
    struct pollfd entry = poll_entry(each);
    return poll(&entry, 1, 0) > 0;
}

int await_once(const awaited_list *list)
{
    AUTO_POOL struct pool scratch = {0};
    VEC(struct pollfd) ready = {0};
    long long first = LLONG_MAX;
    vec_each (each, list) {
        vec_push(&scratch, &ready, poll_entry(each));
        if (each->at && *each->at)
            first = MIN(first, *each->at);
    }
    long long left = first - now_ms();
    int wait_ms = first == LLONG_MAX ? -1 : (int)MIN(MAX(left, 0), INT_MAX);
    if (poll(ready.items, ready.count, wait_ms) < 0 && errno != EINTR)
        return -1;
    for (size_t i = 0; i < ready.count; i++) {
        const struct awaited each = list->items[i];
        if ((is_due(each.at) || (ready.items[i].revents && is_still_ready(&each))) && each.handle)
            each.handle(each.context);
    }
    return 0;
}
