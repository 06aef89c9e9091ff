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

/* `open` holds where each message and attribute starts whose length is not yet known. */
struct batch {
    struct pool pool;
    buffer bytes;
    VEC(size_t) open;
};

static void begin(struct batch *b, const void *header, size_t size)
{
    vec_push(&b->pool, &b->open, b->bytes.count);
    buffer_add(&b->pool, &b->bytes, header, size);
}

/* Ends that many. The outermost is a message, whose length is wider than an attribute's. */
static void end(struct batch *b, int levels)
{
    for (; levels; levels--) {
        size_t start = b->open.items[--b->open.count], size = b->bytes.count - start;
        if (b->open.count)
            memcpy(b->bytes.items + start, &(uint16_t){(uint16_t)size}, sizeof(uint16_t));
        else
            memcpy(b->bytes.items + start, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
        buffer_add(&b->pool, &b->bytes, "\0\0\0", -size % NLMSG_ALIGNTO);
    }
}

static void begin_message(struct batch *b, uint16_t type, uint16_t flags)
{
    const struct {
        struct nlmsghdr header;
        struct nfgenmsg family;
    } start = {{.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags},
               {NFPROTO_IPV4, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)}};
    begin(b, &start, sizeof(start));
}

static void nest(struct batch *b, uint16_t type)
{
    begin(b, &(struct nlattr){.nla_type = type | NLA_F_NESTED}, sizeof(struct nlattr));
}

static void put(struct batch *b, uint16_t type, const void *value, size_t size)
{
    begin(b, &(struct nlattr){.nla_type = type}, sizeof(struct nlattr));
    buffer_add(&b->pool, &b->bytes, value, size);
    end(b, 1);
}

static void put_text(struct batch *b, uint16_t type, const char *text)
{
    put(b, type, text, strlen(text) + 1);
}

static void put_number(struct batch *b, uint16_t type, uint32_t number)
{
    put(b, type, &(uint32_t){htonl(number)}, sizeof(number));
}

static void put_data(struct batch *b, uint16_t type, const void *value, size_t size)
{
    nest(b, type);
    put(b, NFTA_DATA_VALUE, value, size);
    end(b, 1);
}

/* Adds a chain on the way out, and begins its only rule. */
static void begin_rule(struct batch *b, const char *chain, const char *type, int priority)
{
    begin_message(b, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_NEWCHAIN, NLM_F_CREATE);
    put_text(b, NFTA_CHAIN_TABLE, TABLE);
    put_text(b, NFTA_CHAIN_NAME, chain);
    put_text(b, NFTA_CHAIN_TYPE, type);
    nest(b, NFTA_CHAIN_HOOK);
    put_number(b, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    put_number(b, NFTA_HOOK_PRIORITY, (uint32_t)priority);
    end(b, 2);
    begin_message(b, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_ACK);
    put_text(b, NFTA_RULE_TABLE, TABLE);
    put_text(b, NFTA_RULE_CHAIN, chain);
    nest(b, NFTA_RULE_EXPRESSIONS);
}

static void begin_expression(struct batch *b, const char *name)
{
    nest(b, NFTA_LIST_ELEM);
    put_text(b, NFTA_EXPR_NAME, name);
    nest(b, NFTA_EXPR_DATA);
}

/* Goes on with the rule if a field of the packet lies in a range or, with NFT_RANGE_NEQ, not. */
static void match(struct batch *b, uint32_t header, uint32_t offset, uint32_t operation,
                  const void *first, const void *last, uint32_t size)
{
    begin_expression(b, "payload");
    put_number(b, NFTA_PAYLOAD_DREG, NFT_REG_1);
    put_number(b, NFTA_PAYLOAD_BASE, header);
    put_number(b, NFTA_PAYLOAD_OFFSET, offset);
    put_number(b, NFTA_PAYLOAD_LEN, size);
    end(b, 2);
    begin_expression(b, "range");
    put_number(b, NFTA_RANGE_SREG, NFT_REG_1);
    put_number(b, NFTA_RANGE_OP, operation);
    put_data(b, NFTA_RANGE_FROM_DATA, first, size);
    put_data(b, NFTA_RANGE_TO_DATA, last, size);
    end(b, 2);
}

static void match_names(struct batch *b, uint32_t operation)
{
    match(b, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, daddr), operation,
          &(uint32_t){htonl(NAMES_FIRST)}, &(uint32_t){htonl(NAMES_LAST)}, sizeof(uint32_t));
}

static void build(struct batch *b, uint16_t port)
{
    const uint8_t tcp = IPPROTO_TCP;
    begin_message(b, NFNL_MSG_BATCH_BEGIN, 0);
    end(b, 1);
    begin_message(b, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_NEWTABLE, NLM_F_CREATE);
    put_text(b, NFTA_TABLE_NAME, TABLE);
    end(b, 1);

    begin_rule(b, "raw", "filter", PRIORITY_RAW);
    match_names(b, NFT_RANGE_NEQ);
    match(b, NFT_PAYLOAD_TRANSPORT_HEADER, 0, NFT_RANGE_NEQ, &port, &port, sizeof(port));
    begin_expression(b, "notrack");
    end(b, 4);

    begin_rule(b, "nat", "nat", PRIORITY_NAT);
    match_names(b, NFT_RANGE_EQ);
    match(b, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, protocol), NFT_RANGE_EQ, &tcp, &tcp,
          sizeof(tcp));
    begin_expression(b, "immediate");
    put_number(b, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    put_data(b, NFTA_IMMEDIATE_DATA, &port, sizeof(port));
    end(b, 2);
    begin_expression(b, "redir");
    put_number(b, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    end(b, 4);

    begin_message(b, NFNL_MSG_BATCH_END, 0);
    end(b, 1);
}

/* The kernel answers within the send: once for each rule, and once more for each error. */
int redirect_names(int netfilter, uint16_t port)
{
    struct batch b = {0};
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } answer = {.result.error = -EIO};
    build(&b, htons(port));
    ssize_t sent = send(netfilter, b.bytes.items, b.bytes.count, 0);
    pool_release(&b.pool);
    if (sent < 0)
        return -1;
    while (recv(netfilter, &answer, sizeof(answer), MSG_DONTWAIT) > 0 && !answer.result.error)
        continue;
    errno = -answer.result.error;
    return errno ? -1 : 0;
}
