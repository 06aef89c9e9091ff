/* Asks the kernel how it would reach an address. Nothing is sent to the address itself. Asking each
 * time, unlike listing the interfaces once, also finds a network that the host joined later. */
#include "net/routes.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    /* A wider route stands in for the default one, as 0.0.0.0/1 and 2000::/3 do. */
    WIDEST_NETWORK_BITS = 8
};

struct netlink_message {
    struct nlmsghdr header;
    union {
        struct {
            struct rtmsg route;
            struct rtattr first_attribute;
            unsigned char rest[1024];
        };
        struct ifinfomsg link;
        struct nlmsgerr failure;
    };
};

int routes_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
}

/* The kernel answers within the write, and its answer replaces the question. */
static int netlink_request(int routes, struct netlink_message *message, uint16_t type, size_t size)
{
    message->header = (struct nlmsghdr){(uint32_t)NLMSG_LENGTH(size), type, NLM_F_REQUEST};
    if (write(routes, message, message->header.nlmsg_len) < 0)
        return -1;
    ssize_t got = read(routes, message, sizeof(*message));
    if (got < 0)
        return -1;
    message->header.nlmsg_len = (uint32_t)got;
    if (message->header.nlmsg_type != NLMSG_ERROR)
        return 0;
    errno = -message->failure.error;
    return -1;
}

static int get_route(int routes, const struct in6_addr *address, unsigned flags,
                     struct netlink_message *out)
{
    size_t size = IN6_IS_ADDR_V4MAPPED(address) ? 4 : 16;
    out->route = (struct rtmsg){.rtm_family = size == 4 ? AF_INET : AF_INET6,
                                .rtm_dst_len = (uint8_t)(8 * size),
                                .rtm_flags = flags};
    out->first_attribute = (struct rtattr){(uint16_t)RTA_LENGTH(size), RTA_DST};
    memcpy(out->rest, address->s6_addr + 16 - size, size);
    return netlink_request(routes, out, RTM_GETROUTE, sizeof(out->route) + RTA_LENGTH(size));
}

static const void *find_attribute(struct netlink_message *answer, unsigned short type)
{
    int64_t left = (int64_t)RTM_PAYLOAD(&answer->header);
    for (struct rtattr *each = RTM_RTA(NLMSG_DATA(answer)); RTA_OK(each, left);
         each = RTA_NEXT(each, left))
        if (each->rta_type == type)
            return RTA_DATA(each);
    return NULL;
}

static bool is_point_to_point(int routes, const int *device)
{
    struct netlink_message message = {.link.ifi_index = device ? *device : 0};
    return netlink_request(routes, &message, RTM_GETLINK, sizeof(message.link)) == 0 &&
           (message.link.ifi_flags & IFF_POINTOPOINT);
}

/* `path` is the kernel's answer for the address. */
static bool is_attached(int routes, const struct in6_addr *address, struct netlink_message *path)
{
    const void *gateway = find_attribute(path, RTA_GATEWAY);
    size_t size = IN6_IS_ADDR_V4MAPPED(address) ? 4 : 16;
    if (gateway) /* An `onlink` gateway is a neighbour that has no route of its own. */
        return memcmp(gateway, address->s6_addr + 16 - size, size) == 0;
    if (find_attribute(path, RTA_VIA))
        return false;
    struct netlink_message match;
    if (get_route(routes, address, RTM_F_FIB_MATCH, &match) < 0)
        return true;
    if (match.route.rtm_dst_len < WIDEST_NETWORK_BITS)
        return false;
    /* No route into a VPN or PPP link needs a gateway, however far it leads. There, only the
     * network of the link's own address is attached. */
    return match.route.rtm_protocol == RTPROT_KERNEL || match.route.rtm_protocol == RTPROT_RA ||
           !is_point_to_point(routes, find_attribute(path, RTA_OIF));
}

static enum address_class classify_by_route(int routes, const struct in6_addr *address)
{
    struct netlink_message path;
    if (get_route(routes, address, 0, &path) < 0) {
        /* These errors mean no route; an unreachable, prohibit or blackhole route; or no IPv6. */
        bool nowhere = errno == ENETUNREACH || errno == EHOSTUNREACH || errno == EACCES ||
                       errno == EINVAL || errno == EOPNOTSUPP;
        return nowhere ? ADDRESS_PUBLIC : ADDRESS_OWN;
    }
    if (path.route.rtm_type == RTN_LOCAL || path.route.rtm_type == RTN_ANYCAST)
        return ADDRESS_OWN;
    return is_attached(routes, address, &path) ? ADDRESS_ATTACHED : ADDRESS_PUBLIC;
}

enum address_class routes_classify(int routes, const struct in6_addr *address)
{
    enum address_class class = address_classify(address);
    struct in6_addr inner = address_unwrap(address);
    if (class == ADDRESS_PUBLIC)
        class = classify_by_route(routes, address);
    if (class == ADDRESS_PUBLIC && !IN6_ARE_ADDR_EQUAL(&inner, address))
        class = classify_by_route(routes, &inner);
    return class;
}
