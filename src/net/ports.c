/* Opens listeners while a run lasts. The launcher owns the sandbox's user namespace, so it may bind
 * any socket there. A child makes the socket, since setns() there cannot be undone. */
#include "net/helper.h"

#include <errno.h>
#include <linux/netlink.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "net/inside.h"
#include "net/redirect.h"
#include "net/values.h"
#include "policy/lock.h"

enum {
    SSH_PORT = 22
};

static int socket_inside(const struct helper *helper, int family, int type, int protocol)
{
    int pair[2], fd = -1, code = EIO;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    pid_t child = child_fork();
    if (child < 0)
        return -1;
    if (child == 0) {
        int owner = ioctl(helper->network, NS_GET_USERNS);
        if (owner >= 0 && setns(owner, CLONE_NEWUSER) == 0 &&
            setns(helper->network, CLONE_NEWNET) == 0)
            fd = socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
        _exit(fd_send(theirs, &(int){errno}, sizeof(int), fd) < 0);
    }
    fd_close(&theirs);
    (void)fd_receive(ours, &code, sizeof(code), &fd, 0);
    child_end(&child);
    errno = code;
    return fd;
}

int ports_listen(struct helper *helper, struct listener *listener, struct error *err)
{
    const struct launch *l = helper->launch;
    struct port port = listener_port(listener);
    AUTO_FD int fd = listener->inside
                         ? port_bind(socket_inside(helper, AF_INET, SOCK_STREAM, 0), &port)
                         : port_open(&port);
    if ((listener->port = port_of(fd)))
        return fd_take(&fd);
    const char *problem = pool_printf(l->pool,
                                      listener->inside ? "cannot listen on port %u inside: %m"
                                                       : "cannot listen on the host's port %u: %m",
                                      port.number);
    if (listener->kind == LISTEN_PUBLISH && port.number)
        return fail(err, "%s; %s", problem,
                    policy_advice(l->pool, &l->plan->facts->policy, KEY_NET_PUBLISH, NULL,
                                  pool_printf(l->pool, "take a free one with --publish 0:%u",
                                              listener->leads_to)));
    if (listener->kind == LISTEN_FORWARD)
        return fail(err, "%s; choose another with --forward %u:PORT", problem, listener->leads_to);
    return fail(err, "%s", problem);
}

void ports_note(struct helper *helper, const struct listener *listener)
{
    if (listener->kind == LISTEN_PUBLISH)
        vec_push(helper->launch->pool, &helper->published, *listener);
}

json_t *port_json(const struct listener *published)
{
    return json_pack("{so si si}", "address", json_sprintf("127.0.0.1:%u", published->port),
                     "host_port", published->port, "port", published->leads_to);
}

json_t *ports_json(const struct helper *helper)
{
    json_t *list = allocated(json_array());
    vec_each (listener, &helper->published)
        json_array_append_new(list, port_json(listener));
    return list;
}

static int send_addition(int channel, struct helper_addition *addition, const char *text, int fd,
                         struct error *err)
{
    (void)snprintf(addition->text, sizeof(addition->text), "%s", text ? text : "");
    size_t size = offsetof(struct helper_addition, text) + strlen(addition->text) + 1;
    if (fd_send(channel, addition, size, fd) < 0)
        return fail(err, "the run's network helper has died or hangs; start the command again");
    return 0;
}

int channel_add(int channel, enum addition_kind what, const char *text, int fd, struct error *err)
{
    return send_addition(channel, &(struct helper_addition){what}, text, fd, err);
}

int ports_add_listener(struct helper *helper, const struct listener *listener, int fd,
                       struct error *err)
{
    struct helper_addition addition = {ADD_LISTENER, listener->kind,
                                       listener->leads_to ? listener->leads_to : listener->port};
    return send_addition(helper->channel, &addition, listener->credential, fd, err);
}

/* Listens on the entry's ports, except those that a server inside has already taken. */
static void hold_ports(struct helper *helper, const struct host *entry)
{
    struct error ignored;
    for (unsigned i = 0; entry->port && i <= entry->more_ports && i < PORT_LIMIT; i++) {
        uint16_t port = (uint16_t)(entry->port + i);
        struct listener listener = {LISTEN_BY_NAME, true, port, port};
        AUTO_FD int fd = ports_listen(helper, &listener, &ignored);
        if (fd >= 0)
            (void)ports_add_listener(helper, &listener, fd, &ignored);
    }
}

static bool is_by_name(const struct host *entry)
{
    return entry->kind != HOST_RANGE && host_needs_lookup(entry);
}

static void hold_every_port(struct helper *helper)
{
    static const struct host usual[] = {
        {.port = SSH_PORT}, {.port = HTTP_PORT}, {.port = HTTPS_PORT}};
    const struct network *network = network_of(helper->launch->plan);
    const hosts *const lists[] = {&network->rules.allow, &network->lent_to, &helper->granted};
    helper->holds_ports = true;
    array_each (entry, usual)
        hold_ports(helper, entry);
    array_each (list, lists)
        vec_each (entry, *list)
            if (is_by_name(entry) && (entry->port != HTTPS_PORT || entry->more_ports))
                hold_ports(helper, entry);
}

void ports_open_names(struct helper *helper)
{
    struct listener listener = {LISTEN_BY_NAME, true};
    struct error err;
    AUTO_FD int netfilter = socket_inside(helper, AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
    AUTO_FD int fd = netfilter < 0 ? -1 : ports_listen(helper, &listener, &err);
    if (fd >= 0 && redirect_names(netfilter, listener.port) == 0) {
        (void)ports_add_listener(helper, &(struct listener){LISTEN_BY_NAME}, fd, &err);
    } else {
        report_warning("nftables cannot be used (%m), so tools that ignore proxies reach only "
                       "ports 22, 80, 443 and those that an allow names, and servers inside "
                       "cannot share these; as root, run modprobe -a nft_redir nft_chain_nat "
                       "nft_ct");
        hold_every_port(helper);
    }
    (void)channel_add(helper->channel, ADD_NAMES_ARE_OPEN, NULL, -1, &err);
}

int ports_add_entry(struct helper *helper, const struct host *entry, struct error *err)
{
    vec_push(helper->launch->pool, &helper->granted, *entry);
    if (helper->holds_ports && is_by_name(entry))
        hold_ports(helper, entry);
    return channel_add(helper->channel, ADD_ENTRY, host_format(helper->launch->pool, entry), -1,
                       err);
}
