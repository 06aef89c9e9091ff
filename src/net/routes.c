/* One netlink query for each address. Nothing is sent to the address itself. */
#include "net/routes.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int routes_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
}

/* Asking for the route, unlike listing the interfaces once, also finds an address that came later
 * and a whole range that is routed to the host. The kernel answers within the write. */
static int leads_home(int routes, const struct in6_addr *address)
{
    size_t size = IN6_IS_ADDR_V4MAPPED(address) ? 4 : 16;
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        unsigned char bytes[16];
    } query = {
        .header = {.nlmsg_len = (uint32_t)(sizeof(query) - 16 + size),
                   .nlmsg_type = RTM_GETROUTE,
                   .nlmsg_flags = NLM_F_REQUEST},
        .route = {.rtm_family = size == 4 ? AF_INET : AF_INET6, .rtm_dst_len = (uint8_t)(8 * size)},
        .attribute = {.rta_len = (uint16_t)RTA_LENGTH(size), .rta_type = RTA_DST},
    };
    struct {
        struct nlmsghdr header;
        union {
            struct rtmsg route;
            struct nlmsgerr failure;
        };
    } answer = {0};
    memcpy(query.bytes, address->s6_addr + 16 - size, size);
    if (write(routes, &query, query.header.nlmsg_len) < 0 ||
        read(routes, &answer, sizeof(answer)) < 0)
        return -1;
    if (answer.header.nlmsg_type == RTM_NEWROUTE)
        return answer.route.rtm_type == RTN_LOCAL || answer.route.rtm_type == RTN_ANYCAST;
    errno = -answer.failure.error;
    /* The errors of no route, and of unreachable, prohibit and blackhole routes; of no IPv6. */
    bool nowhere = errno == ENETUNREACH || errno == EHOSTUNREACH || errno == EACCES ||
                   errno == EINVAL || errno == EOPNOTSUPP;
    return nowhere ? 0 : -1;
}

enum address_class routes_classify(int routes, const struct in6_addr *address)
{
    enum address_class class = address_classify(address);
    struct in6_addr inner = address_unwrap(address);
    if (class == ADDRESS_PUBLIC &&
        (leads_home(routes, address) != 0 ||
         (!IN6_ARE_ADDR_EQUAL(&inner, address) && leads_home(routes, &inner) != 0)))
        return ADDRESS_OWN;
    return class;
}
