/* Inside, localhost is the sandbox's own, so a server of the host's looks as if it were down. The
 * kernel refuses such a connection without the helper, and only its reset tells of it. */
#include "net/helper.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/report.h"
#include "base/text.h"
#include "policy/lock.h"

enum {
    NAMED_LIMIT = 8,
    BATCH = 256,
    LISTENING = 10, /* the state's number in /proc/net/tcp */
};

typedef VEC(uint16_t) port_list;

/* /proc/net/tcp lists the listeners first, and each address as 32-bit words in hexadecimal. */
static void add_listeners(struct pool *pool, const char *table, port_list *out)
{
    FILE *file = fopen(table, "re");
    char line[256], address[33];
    uint16_t port;
    unsigned state = LISTENING;
    const char *ipv4 = pool_printf(pool, "%08X", htonl(INADDR_LOOPBACK));
    const char *ipv6 = pool_printf(pool, "%032X", htonl(1));
    while (file && state == LISTENING && fgets(line, sizeof(line), file))
        /* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers. */
        if (sscanf(line, "%*u: %32[^:]:%hx %*s %x", address, &port, &state) == 3 &&
            state == LISTENING &&
            (!address[strspn(address, "0")] || has_suffix(address, ipv4) || same(address, ipv6)))
            vec_push(pool, out, port);
    if (file)
        (void)fclose(file);
}

static bool needs_advice(const struct helper *helper, uint16_t port)
{
    vec_each (named, &helper->named_ports)
        if (*named == port)
            return false;
    vec_each (published, &helper->published)
        if (published->port == port || published->leads_to == port)
            return false;
    return true;
}

static void advise(struct launch *l, uint16_t port)
{
    const char *number = ports_format(l->pool, port, 0);
    const char *grant = pool_printf(
        l->pool, "start with --forward %s, or while this run lasts: crewrt grant %s --forward %s",
        number, l->plan->run, number);
    vec_push(l->pool, &helper_of(l)->named_ports, port);
    report_note("localhost:%s was refused inside, but the host has a server there; to reach it, %s",
                number,
                policy_advice(l->pool, &l->plan->facts->policy, KEY_NET_FORWARD, number, grant));
}

void name_refused_ports(void *launch)
{
    AUTO_POOL struct pool pool = {0};
    struct helper *helper = helper_of(launch);
    port_list listening = {0};
    struct {
        struct iphdr ip;
        struct tcphdr tcp;
    } reset;
    for (int i = 0; i < BATCH && recv(helper->resets, &reset, sizeof(reset), 0) > 0; i++) {
        if (i == 0 && helper->named_ports.count < NAMED_LIMIT) {
            add_listeners(&pool, "/proc/net/tcp", &listening);
            add_listeners(&pool, "/proc/net/tcp6", &listening);
        }
        vec_each (port, &listening)
            if (*port == ntohs(reset.tcp.th_sport) && reset.ip.saddr == htonl(INADDR_LOOPBACK) &&
                helper->named_ports.count < NAMED_LIMIT && needs_advice(helper, *port))
                advise(launch, *port);
    }
}
