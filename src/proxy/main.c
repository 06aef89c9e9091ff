/* crewrt-proxy, the network helper: see net/protocol.h for how it is started and stopped. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "net/routes.h"
#include "proxy/authority.h"
#include "proxy/confine.h"
#include "proxy/dial.h"
#include "proxy/java_store.h"
#include "proxy/listeners.h"
#include "proxy/resolver.h"
#include "proxy/sockets.h"
#include "proxy/tls.h"
#include "proxy/tunnel.h"

enum {
    SPARE_DESCRIPTORS = 64,
    SPARE_HEAP = 1024 * 1024,
    GRACE_SECONDS = 1,
    LAST_ROUNDS = 3, /* enough to accept a connection, read its request and judge it */
};

static size_t free_descriptors(void)
{
    struct rlimit files = {0};
    fd_raise_limit();
    (void)getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur > SPARE_DESCRIPTORS ? (size_t)files.rlim_cur - SPARE_DESCRIPTORS : 0;
}

/* Everything that opens a file happens here, before the first byte from inside is read. */
static int prepare(struct proxy *proxy, struct error *err)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    tzset();
#ifdef M_TRIM_THRESHOLD
    /* A stream frees all its buffers again and again, and each time would get new pages. */
    mallopt(M_TRIM_THRESHOLD, SPARE_HEAP);
#endif
    proxy->descriptors = free_descriptors();
    proxy->base = event_base_new();
    if (!proxy->base)
        return fail(err, "cannot start its event loop: %m");
    proxy->routes = routes_open();
    if (proxy->routes < 0)
        return fail(err, "cannot ask for the host's routes: %m");
    proxy->resolver = resolver_new(&proxy->pool, proxy->base);
    proxy->pipes = pipes_new(&proxy->pool);
    proxy->tls = tls_new(&proxy->pool);
    listeners_start(proxy);
    return confine(err);
}

static void set_flag(int fd, short what, void *flag)
{
    *(bool *)flag = true;
}

/* What the command sent just before it ended is still passed on, and what it asked for logged. */
static int serve(struct proxy *proxy, struct error *err)
{
    bool late = false;
    int result = 0;
    while (result == 0 && !proxy->ended)
        result = event_base_loop(proxy->base, EVLOOP_ONCE);
    if (result != 0)
        return fail(err, "its event loop failed: %m");
    for (int round = 0; round < LAST_ROUNDS; round++)
        event_base_loop(proxy->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    result = event_base_once(proxy->base, -1, EV_TIMEOUT, set_flag, &late,
                             &(struct timeval){.tv_sec = GRACE_SECONDS});
    while (result == 0 && proxy->sending && !late)
        result = event_base_loop(proxy->base, EVLOOP_ONCE);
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
    struct proxy proxy = {0};
    struct error err;
    int result = config_read(&proxy.pool, &proxy.config, &err);
    proxy.journal = journal_new(&proxy.pool, &proxy.config);
    if (result < 0 || prepare(&proxy, &err) < 0 || serve(&proxy, &err) < 0) {
        (void)fprintf(stderr, "crewrt-proxy: %s\n", err.text);
        journal_warn(proxy.journal, "the network helper stopped: %s", err.text);
        _exit(EXIT_REFUSED);
    }
    dials_record_unfinished(&proxy);
    journal_finish(proxy.journal);
    /* Exit handlers would make system calls that the filter refuses. */
    _exit(EXIT_SUCCESS);
}
