/* Sends nftables this one batch. Its library would add to every start, so the bytes are made here.
 *
 *   table ip crewrt {
 *       chain raw { type filter hook output priority raw
 *           ip daddr != 127.64.0.0/10 th sport != PORT notrack }
 *       chain nat { type nat hook output priority dstnat
 *           ip daddr 127.64.0.0/10 meta l4proto tcp redirect to :PORT } }
 *
 * The first rule keeps the command's own loopback traffic from filling the tracking table. */
#include "net/redirect.h"

#include <errno.h>
#include <netinet/ip.h>
#include <sys/socket.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#include "base/text.h"
#include "net/protocol.h"

#define TABLE "crewrt"

enum {
    PRIORITY_RAW = -300,
    PRIORITY_NAT = -100,
};

/* A run of attributes, or of messages. The whole batch takes less than half of this room. */
struct bytes {
    size_t count;
    char items[2048];
};

#define JOIN(...) join((const struct bytes[]){__VA_ARGS__, {0}})
#define NEST(type, ...) attribute((type) | NLA_F_NESTED, JOIN(__VA_ARGS__))
#define EXPRESSION(name, ...) \
    NEST(NFTA_LIST_ELEM, text(NFTA_EXPR_NAME, name), NEST(NFTA_EXPR_DATA, __VA_ARGS__))

static struct bytes bytes_of(const void *value, size_t size)
{
    struct bytes bytes = {size};
    memcpy(bytes.items, value, size);
    return bytes;
}

/* Concatenates the parts up to an empty one, and pads each to netlink's alignment. */
static struct bytes join(const struct bytes *parts)
{
    struct bytes all = {0};
    for (; parts->count; all.count += NLMSG_ALIGN(parts->count), parts++)
        memcpy(all.items + all.count, parts->items, parts->count);
    return all;
}

static struct bytes attribute(uint16_t type, struct bytes value)
{
    const struct nlattr header = {(uint16_t)(sizeof(header) + value.count), type};
    return JOIN(bytes_of(&header, sizeof(header)), value);
}

static struct bytes text(uint16_t type, const char *value)
{
    return attribute(type, bytes_of(value, strlen(value) + 1));
}

static struct bytes number(uint16_t type, uint32_t value)
{
    return attribute(type, bytes_of(&(uint32_t){htonl(value)}, sizeof(value)));
}

static struct bytes message(uint16_t type, uint16_t flags, struct bytes body)
{
    const struct {
        struct nlmsghdr header;
        struct nfgenmsg family;
    } start = {{(uint32_t)(sizeof(start) + body.count), type, NLM_F_REQUEST | flags},
               {NFPROTO_IPV4, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)}};
    return JOIN(bytes_of(&start, sizeof(start)), body);
}

/* A chain on the way out, with its only rule. */
static struct bytes chain(const char *name, const char *type, int priority, struct bytes rule)
{
    return JOIN(message(NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_NEWCHAIN, NLM_F_CREATE,
                        JOIN(text(NFTA_CHAIN_TABLE, TABLE), text(NFTA_CHAIN_NAME, name),
                             text(NFTA_CHAIN_TYPE, type),
                             NEST(NFTA_CHAIN_HOOK, number(NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT),
                                  number(NFTA_HOOK_PRIORITY, (uint32_t)priority)))),
                message(NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_ACK,
                        JOIN(text(NFTA_RULE_TABLE, TABLE), text(NFTA_RULE_CHAIN, name),
                             NEST(NFTA_RULE_EXPRESSIONS, rule))));
}

/* The last `size` bytes of the value, in the network's order. */
static struct bytes data(uint16_t type, uint32_t value, uint32_t size)
{
    const uint32_t ordered = htonl(value);
    return NEST(type, attribute(NFTA_DATA_VALUE,
                                bytes_of((const char *)&ordered + sizeof(ordered) - size, size)));
}

/* Lets the rule go on if a field of the packet is in a range or, with NFT_RANGE_NEQ, outside. */
static struct bytes match(uint32_t header, uint32_t offset, uint32_t size, uint32_t operation,
                          uint32_t first, uint32_t last)
{
    return JOIN(
        EXPRESSION("payload", number(NFTA_PAYLOAD_DREG, NFT_REG_1),
                   number(NFTA_PAYLOAD_BASE, header), number(NFTA_PAYLOAD_OFFSET, offset),
                   number(NFTA_PAYLOAD_LEN, size)),
        EXPRESSION("range", number(NFTA_RANGE_SREG, NFT_REG_1), number(NFTA_RANGE_OP, operation),
                   data(NFTA_RANGE_FROM_DATA, first, size), data(NFTA_RANGE_TO_DATA, last, size)));
}

static struct bytes match_names(uint32_t operation)
{
    return match(NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, daddr), sizeof(in_addr_t),
                 operation, NAMES_FIRST, NAMES_LAST);
}

static struct bytes build_batch(uint16_t port)
{
    const struct bytes nothing = {0};
    struct bytes untrack =
        JOIN(match_names(NFT_RANGE_NEQ),
             match(NFT_PAYLOAD_TRANSPORT_HEADER, 0, sizeof(port), NFT_RANGE_NEQ, port, port),
             EXPRESSION("notrack", nothing));
    struct bytes redirect = JOIN(match_names(NFT_RANGE_EQ),
                                 match(NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, protocol),
                                       1, NFT_RANGE_EQ, IPPROTO_TCP, IPPROTO_TCP),
                                 EXPRESSION("immediate", number(NFTA_IMMEDIATE_DREG, NFT_REG_1),
                                            data(NFTA_IMMEDIATE_DATA, port, sizeof(port))),
                                 EXPRESSION("redir", number(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1)));
    return JOIN(message(NFNL_MSG_BATCH_BEGIN, 0, nothing),
                message(NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_NEWTABLE, NLM_F_CREATE,
                        text(NFTA_TABLE_NAME, TABLE)),
                chain("raw", "filter", PRIORITY_RAW, untrack),
                chain("nat", "nat", PRIORITY_NAT, redirect),
                message(NFNL_MSG_BATCH_END, 0, nothing));
}

/* The kernel answers within the send: once for each rule, and once more for each error. */
int redirect_names(int netfilter, uint16_t port)
{
    const struct bytes batch = build_batch(port);
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } answer = {.result.error = -EIO};
    if (send(netfilter, batch.items, batch.count, 0) < 0)
        return -1;
    while (recv(netfilter, &answer, sizeof(answer), MSG_DONTWAIT) > 0 && !answer.result.error)
        continue;
    errno = -answer.result.error;
    return errno ? -1 : 0;
}
