/* Merges JSON objects by member; an array is one value. Jansson reads escapes and numbers, but
 * builds no tree: that would take twenty times the file's size, and lose comments and layout. The
 * result is made of pieces of the two texts. */

#include "base/json.h"
#include "base/text.h"
#include "copies/merge.h"

enum {
    DEPTH_LIMIT = 200,
    DECODE_LIMIT = 1 << 16, /* Jansson would hold a longer string twice */
};

/* `start` is where the space and comments before the member begin. A missing member is NULL. */
struct member {
    uint64_t name, meaning; /* hashes, which ignore layout, escapes and the order of members */
    const char *start, *value, *end;
};

/* An object's members, sorted. Each is the high bits of its name's hash and its offset in the text,
 * so that the index stays smaller than the text. */
typedef VEC(uint64_t) member_index;

#define OFFSET_BITS ((uint64_t)MERGE_LIMIT - 1)

static uint64_t mix(uint64_t hash, const void *bytes, size_t length)
{
    hash = hash_add(hash, bytes, length);
    return hash ^ hash >> 29;
}

static const char *skip_space(const char *at)
{
    for (const char *end;; at = end) {
        at += strspn(at, " \t\r\n");
        if (after_prefix(at, "//"))
            end = at + strcspn(at, "\n");
        else if (after_prefix(at, "/*") && (end = strstr(at + 2, "*/")))
            end += 2;
        else
            return at;
    }
}

/* The scanners return where the value ends, or NULL if it is not JSON. */
static const char *scan_scalar(const char *at, uint64_t *meaning)
{
    const char *end = *at == '"' ? at + 1 : at + strspn(at, LETTERS DIGITS "+-.");
    while (*at == '"' && *(end += strcspn(end, "\"\\")) == '\\' && end[1])
        end += 2;
    if (*at == '"' && *end++ != '"')
        return NULL;
    size_t length = (size_t)(end - at);
    const size_t flags = JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    bool is_plain = length > DECODE_LIMIT || (*at == '"' && !memchr(at, '\\', length));
    json_auto_t *value = is_plain ? NULL : json_loadb(at, length, flags, NULL);
    /* JavaScript writes half of a surrogate pair when it cuts a string, and Jansson refuses that.
     * Such a string counts as it is written. */
    *meaning = json_is_string(value) ? mix(1, json_string_value(value), json_string_length(value))
               : *at == '"'          ? mix(1, at + 1, length - 2)
                                     : mix(2, at, length);
    return value || *at == '"' ? end : NULL;
}

static const char *scan(const char *at, int depth, uint64_t *meaning);

/* Reads the member or element at `start`. It returns where the next one starts, or NULL if there is
 * none. `close` is the bracket that ends them. */
static const char *scan_member(const char *start, char close, int depth, struct member *m)
{
    const char *at = skip_space(start);
    *m = (struct member){.start = start};
    if (close == '}' &&
        (*at != '"' || !(at = scan_scalar(at, &m->name)) || *(at = skip_space(at)) != ':'))
        return NULL;
    m->value = close == '}' ? skip_space(at + 1) : at;
    if (depth > DEPTH_LIMIT || !(m->end = scan(m->value, depth + 1, &m->meaning)))
        return NULL;
    at = skip_space(m->end);
    return *at == ',' ? at + 1 : *at == close ? at : NULL;
}

static const char *scan(const char *at, int depth, uint64_t *meaning)
{
    if (*at != '{' && *at != '[')
        return scan_scalar(at, meaning);
    char close = *at++ == '{' ? '}' : ']';
    *meaning = (uint64_t)close;
    for (struct member m; *skip_space(at) != close;) {
        if (!(at = scan_member(at, close, depth, &m)))
            return NULL;
        uint64_t hash = mix(close == '}' ? m.name : *meaning, &m.meaning, sizeof(m.meaning));
        *meaning = close == '}' ? *meaning + hash : hash;
    }
    return skip_space(at) + 1;
}

static void touch(struct merger *merger, const struct member *read)
{
    merger_touch(merger, read ? (size_t)(read->end - read->start) : 0);
}

static int by_number(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static member_index index_members(struct merger *merger, struct pool *pool, enum side side,
                                  const struct member *object)
{
    member_index index = {0};
    struct member m;
    const char *at = object && *object->value == '{' ? object->value + 1 : NULL;
    while (at && (at = scan_member(at, '}', 0, &m))) {
        vec_push(pool, &index, (m.name & ~OFFSET_BITS) | (uint64_t)(m.start - merger->texts[side]));
        touch(merger, &m);
    }
    vec_sort(&index, by_number);
    return index;
}

static const struct member *find_member(struct merger *merger, enum side side,
                                        const member_index *index, uint64_t name,
                                        struct member *out)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (index->items[middle] < (name & ~OFFSET_BITS))
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < index->count && (index->items[low] ^ name) <= OFFSET_BITS; low++) {
        if (!scan_member(merger->texts[side] + (index->items[low] & OFFSET_BITS), '}', 0, out))
            break;
        touch(merger, out);
        if (out->name == name)
            return out;
    }
    return NULL;
}

static bool alike(const struct member *a, const struct member *b)
{
    return a && b ? a->meaning == b->meaning : a == b;
}

static bool same_text(const struct member *a, const struct member *b)
{
    return a && b && alike(a, b) && a->end - a->start == b->end - b->start &&
           memcmp(a->start, b->start, (size_t)(a->end - a->start)) == 0;
}

static void merge_objects(struct merger *merger, const struct member *const objects[SIDES]);

/* Writes the merged member after `comma`, unless it is deleted, and returns whether it did. */
static bool merge_member(struct merger *merger, const struct member *const m[SIDES],
                         const char *comma)
{
    bool both = !alike(m[HOST], m[BASE]) && !alike(m[OWN], m[BASE]) && !alike(m[HOST], m[OWN]);
    bool deeper = both && m[HOST] && m[OWN] && *m[HOST]->value == '{' && *m[OWN]->value == '{';
    /* Where the meaning is the same, the side that changed a comment or the layout is taken. */
    bool is_own = alike(m[HOST], m[OWN]) ? same_text(m[HOST], m[BASE]) : alike(m[HOST], m[BASE]);
    const struct member *taken = m[is_own ? OWN : HOST];
    merger->clashed |= both && !deeper;
    touch(merger, m[HOST]);
    if (!taken)
        return false;
    (void)fputs(comma, merger->out);
    merger_put(merger, taken->start, deeper ? taken->value : taken->end);
    if (deeper)
        merge_objects(merger, m);
    return true;
}

/* The host's members come in its order, and then those that only the command has. */
static void merge_objects(struct merger *merger, const struct member *const objects[SIDES])
{
    AUTO_POOL struct pool pool = {0};
    member_index indexes[SIDES];
    for (enum side side = 0; side < SIDES; side++)
        indexes[side] = index_members(merger, &pool, side, objects[side]);
    const char *comma = "", *tail = objects[HOST]->value + 1;
    (void)fputc('{', merger->out);
    for (enum side side = HOST; side <= OWN; side++) {
        struct member found[SIDES];
        for (const char *at = objects[side]->value + 1;
             (at = scan_member(at, '}', 0, &found[side]));) {
            const struct member *m[SIDES];
            touch(merger, &found[side]);
            for (enum side other = 0; other < SIDES; other++)
                m[other] = other == side ? &found[side]
                                         : find_member(merger, other, &indexes[other],
                                                       found[side].name, &found[other]);
            if ((side == HOST || !m[HOST]) && merge_member(merger, m, comma))
                comma = ",";
            tail = side == HOST ? found[side].end : tail;
        }
    }
    tail = *skip_space(tail) == ',' ? skip_space(tail) + 1 : tail;
    merger_put(merger, tail, objects[HOST]->end);
}

enum merge_result merge_json(struct merger *merger)
{
    const char *const *texts = merger->texts;
    const size_t *sizes = merger->sizes;
    struct member tops[SIDES] = {0};
    const struct member *valid[SIDES] = {0};
    for (enum side side = 0; side < SIDES; side++) {
        struct member *top = &tops[side];
        top->start = texts[side];
        top->value = skip_space(top->start + (after_prefix(top->start, "\ufeff") ? 3 : 0));
        if ((*top->value == '{' || *top->value == '[') &&
            (top->end = scan(top->value, 0, &top->meaning)) &&
            skip_space(top->end) == texts[side] + sizes[side]) {
            top->end = texts[side] + sizes[side];
            valid[side] = top;
        }
        merger_touch(merger, sizes[side]);
    }
    /* A merge by line would carry one side's broken syntax into the other's good file. */
    if (!valid[HOST] || !valid[OWN])
        return valid[BASE] && (valid[HOST] || valid[OWN]) ? MERGE_WHOLE : MERGE_UNFIT;
    (void)merge_member(merger, valid, "");
    return merger->clashed ? MERGE_CLASHED : MERGE_CLEAN;
}
