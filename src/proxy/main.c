/* crewrt-proxy, the network helper: see net/protocol.h for how it is started and stopped. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "net/routes.h"
#include "proxy/authority.h"
#include "proxy/confine.h"
#include "proxy/dial.h"
#include "proxy/java_store.h"
#include "proxy/listeners.h"
#include "proxy/resolver.h"
#include "proxy/session.h"
#include "proxy/tls.h"
#include "proxy/tunnel.h"

enum {
    SPARE_HEAP = 1024 * 1024,
    GRACE_SECONDS = 1,
    LAST_ROUNDS = 3, /* enough to accept a connection, read its request and judge it */
};

/* Everything that opens a file happens here, before the first byte from inside is read. */
static int prepare(struct error *err)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    tzset();
#ifdef M_TRIM_THRESHOLD
    /* A stream frees its buffers again and again, and malloc would return the pages each time. */
    mallopt(M_TRIM_THRESHOLD, SPARE_HEAP);
#endif
    proxy.base = event_base_new();
    if (!proxy.base)
        return fail(err, "cannot start its event loop: %m");
    listeners_start();
    proxy.routes = routes_open();
    if (proxy.routes < 0)
        return fail(err, "cannot ask for the host's routes: %m");
    resolver_start();
    tunnels_open_pipes();
    tls_read_authorities();
    return confine(err);
}

/* What the command sent just before it ended is still passed on, and what it asked for logged. */
static int serve(struct error *err)
{
    int result = 0;
    while (result == 0 && !proxy.ended)
        result = event_base_loop(proxy.base, EVLOOP_ONCE);
    if (result != 0)
        return fail(err, "its event loop failed: %m");
    for (int round = 0; round < LAST_ROUNDS; round++)
        event_base_loop(proxy.base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    result = event_base_loopexit(proxy.base, &(struct timeval){.tv_sec = GRACE_SECONDS});
    while (result == 0 && !event_base_got_exit(proxy.base) &&
           (dials_are_under_way() || tunnels_are_sending() || sessions_are_sending()))
        result = event_base_loop(proxy.base, EVLOOP_ONCE);
    return 0;
}

static _Noreturn void run_subcommand(const char *subcommand, const strings *words)
{
    struct error err;
    tls_initialize();
    if (confine(&err) == 0 &&
        (same(subcommand, HELPER_AUTHORITY)
             ? authority_make(words, STDOUT_FILENO, &err)
             : java_store_extend(words->items[0], STDIN_FILENO, STDOUT_FILENO, &err)) == 0)
        _exit(EXIT_SUCCESS);
    (void)dprintf(STDOUT_FILENO, "%s", err.text);
    _exit(EXIT_REFUSED);
}

int main(int argc, char **argv)
{
    if (argc > 2 && (same(argv[1], HELPER_AUTHORITY) || same(argv[1], HELPER_JAVA_STORE)))
        run_subcommand(argv[1], &(strings){(const char **)argv + 2, (size_t)argc - 2});
    struct error err;
    if (config_read(&err) < 0 || prepare(&err) < 0 || serve(&err) < 0) {
        (void)fprintf(stderr, "crewrt-proxy: %s\n", err.text);
        journal_warn("the network helper stopped: %s", err.text);
        _exit(EXIT_REFUSED);
    }
    dials_record_unfinished();
    journal_finish();
    /* Exit handlers would make system calls that the filter refuses. */
    _exit(EXIT_SUCCESS);
}
