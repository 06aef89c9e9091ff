/* Merges by line. diff says what each side has changed, and the changes that do not overlap are
 * all made. diff3 would not do: it takes edits to two neighbouring settings for a clash. */
#include <stdlib.h>
#include <sys/resource.h>

#include "base/child.h"
#include "base/report.h"
#include "base/text.h"
#include "copies/merge.h"

enum {
    DIFF_SECONDS = 30
};

/* The base's bytes from `from` to `to` have become those from `start` to `end`. */
struct hunk {
    const char *from, *to, *start, *end;
};

typedef VEC(struct hunk) hunks;

static int limit_time(const void *context)
{
    return setrlimit(RLIMIT_CPU, &(struct rlimit){DIFF_SECONDS, DIFF_SECONDS});
}

/* diff prints, for each change, the first line and the count of lines, before and after. */
static int run_diff(const struct merger *merger, struct pool *pool, enum side side, buffer *out)
{
    struct program diff = {system_program(pool, "diff"),
                           WORDS("diff", "--text", "--unchanged-group-format=",
                                 "--changed-group-format=%df %dn %dF %dN\n", merger->paths[BASE],
                                 merger->paths[side]),
                           .confine = limit_time};
    int status = child_collect(pool, diff, SIZE_MAX, out);
    if (status > 1 && status < EXIT_SIGNALLED)
        report_warning("cannot merge by line, as diff is missing or failed; install diffutils");
    return status == 0 || status == 1 ? 0 : -1;
}

struct cursor {
    enum side side;
    size_t line, offset;
};

static const char *seek_line(struct merger *merger, struct cursor *at, size_t line)
{
    const char *text = merger->texts[at->side];
    for (size_t size = merger->sizes[at->side]; at->line < line && at->offset < size; at->line++) {
        const char *end = memchr(text + at->offset, '\n', size - at->offset);
        size_t length = end ? (size_t)(end + 1 - text) - at->offset : size - at->offset;
        merger_touch(merger, length);
        at->offset += length;
    }
    return text + at->offset;
}

/* Lines that were replaced one for one each get a hunk of their own. */
static int read_hunks(struct merger *merger, struct pool *pool, enum side side, hunks *out)
{
    struct cursor old = {BASE, 1}, new = {side, 1};
    buffer numbers;
    if (run_diff(merger, pool, side, &numbers) < 0)
        return -1;
    for (char *at = numbers.items; *at >= '0' && *at <= '9'; at++) {
        size_t n[4];
        array_each (number, n)
            *number = strtoul(at, &at, 10);
        for (size_t i = 0, pieces = n[1] == n[3] && n[1] <= 1000 ? n[1] : 1; i < pieces; i++) {
            struct hunk hunk = {seek_line(merger, &old, n[0] + i)};
            hunk.to = seek_line(merger, &old, n[0] + i + n[1] / pieces);
            hunk.start = seek_line(merger, &new, n[2] + i);
            hunk.end = seek_line(merger, &new, n[2] + i + n[3] / pieces);
            vec_push(pool, out, hunk);
        }
    }
    return 0;
}

static bool overlap(const struct hunk *a, const struct hunk *b)
{
    return (a->from < b->to && b->from < a->to) || (a->from == b->from && a->to == b->to);
}

/* Whether the command's hunk begins with the host's, and so holds both changes. */
static bool continues(const struct hunk *own, const struct hunk *host)
{
    ptrdiff_t length = host->end - host->start;
    return own->from == host->from && own->to == host->to && length <= own->end - own->start &&
           (length == own->end - own->start || (length && host->end[-1] == '\n')) &&
           memcmp(own->start, host->start, (size_t)length) == 0;
}

/* A last line with no newline gets one if it is no longer the last. */
static void put_lines(struct merger *merger, const char *start, const char *end, bool *is_open)
{
    if (start == end)
        return;
    (void)fputs(*is_open ? "\n" : "", merger->out);
    *is_open = end[-1] != '\n';
    merger_put(merger, start, end);
}

enum merge_result merge_lines(struct merger *merger)
{
    AUTO_POOL struct pool pool = {0};
    hunks hosts = {0}, owns = {0};
    if (read_hunks(merger, &pool, HOST, &hosts) < 0 || read_hunks(merger, &pool, OWN, &owns) < 0)
        return MERGE_WHOLE;
    const char *done = merger->texts[BASE];
    bool is_open = false;
    for (size_t h = 0, o = 0;;) {
        const struct hunk *host = h < hosts.count ? &hosts.items[h] : NULL;
        const struct hunk *own = o < owns.count ? &owns.items[o] : NULL;
        if (host && own && continues(own, host)) {
            h++;
            continue;
        }
        if (host && own && overlap(host, own)) {
            merger->clashed = true;
            o++;
            continue;
        }
        const struct hunk *taken = host && (!own || host->to <= own->from) ? host : own;
        if (!taken)
            break;
        h += taken == host;
        o += taken == own;
        put_lines(merger, done, taken->from, &is_open);
        put_lines(merger, taken->start, taken->end, &is_open);
        done = taken->to;
    }
    put_lines(merger, done, merger->texts[BASE] + merger->sizes[BASE], &is_open);
    return merger->clashed ? MERGE_CLASHED : MERGE_CLEAN;
}
