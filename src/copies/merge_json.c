/* Merges JSON objects by member; an array is one value. Jansson reads each string and number, but
 * builds no tree: that would take twenty times the file's size, and lose comments and layout. The
 * result is made of pieces of the two texts. */
#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "copies/merge.h"

enum {
    DEPTH_LIMIT = 200
};

/* `start` is where the space and comments before it begin. A member that is missing is NULL. */
struct member {
    uint64_t name, meaning; /* hashes, which ignore layout, escapes and the order of members */
    const char *start, *value, *end;
};

typedef VEC(struct member) members;

static uint64_t mix(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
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

/* The scanners return where the value ends, or NULL if it is not JSON. A long string is hashed as
 * it is written, since Jansson would hold it twice. */
static const char *scan_scalar(const char *at, uint64_t *meaning)
{
    const char *end = *at == '"' ? at + 1 : at + strspn(at, LETTERS DIGITS "+-.");
    while (*at == '"' && *(end += strcspn(end, "\"\\")) == '\\' && end[1])
        end += 2;
    if (*at == '"' && *end++ != '"')
        return NULL;
    size_t length = (size_t)(end - at);
    json_auto_t *value =
        length > 1 << 16
            ? NULL
            : json_loadb(at, length, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
                         NULL);
    /* JavaScript writes half of a surrogate pair when it cuts a string, and Jansson refuses it. */
    *meaning = json_is_string(value) ? mix(1, json_string_value(value), json_string_length(value))
                                     : mix(2, at, length);
    return value || *at == '"' ? end : NULL;
}

/* With `list`, it adds an object's members to it. */
static const char *scan(const char *at, int depth, uint64_t *meaning, struct pool *pool,
                        members *list)
{
    if (*at != '{' && *at != '[')
        return scan_scalar(at, meaning);
    char close = *at == '{' ? '}' : ']';
    *meaning = (uint64_t)close;
    for (struct member m = {.start = at + 1}; *(at = skip_space(m.start)) != close;) {
        if (close == '}' &&
            (*at != '"' || !(at = scan_scalar(at, &m.name)) || *(at = skip_space(at)) != ':'))
            return NULL;
        m.value = close == '}' ? skip_space(at + 1) : at;
        if (depth > DEPTH_LIMIT || !(m.end = scan(m.value, depth + 1, &m.meaning, NULL, NULL)))
            return NULL;
        uint64_t hash = mix(close == '}' ? m.name : *meaning, &m.meaning, sizeof(m.meaning));
        *meaning = close == '}' ? *meaning + hash : hash;
        if (list)
            vec_push(pool, list, m);
        if (*(at = skip_space(m.end)) != ',' && *at != close)
            return NULL;
        m.start = *at == ',' ? at + 1 : at;
    }
    return at + 1;
}

static void touch(struct merger *merger, const struct member *read)
{
    merger_touch(merger, read ? (size_t)(read->end - read->start) : 0);
}

static int by_name(const void *a, const void *b)
{
    const struct member *x = a, *y = b;
    return (x->name > y->name) - (x->name < y->name);
}

static int by_place(const void *a, const void *b)
{
    const struct member *x = *(const struct member *const *)a,
                        *y = *(const struct member *const *)b;
    return (x->start > y->start) - (x->start < y->start);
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
    members lists[SIDES] = {0};
    for (enum side side = 0; side < SIDES; side++) {
        if (objects[side] && *objects[side]->value == '{')
            (void)scan(objects[side]->value, 0, &(uint64_t){0}, &pool, &lists[side]);
        vec_sort(&lists[side], by_name);
        touch(merger, objects[side]);
    }
    const char *comma = "", *tail = objects[HOST]->value + 1;
    (void)fputc('{', merger->out);
    for (enum side side = HOST; side <= OWN; side++) {
        VEC(const struct member *) in_order = {0};
        vec_each (member, &lists[side])
            vec_push(&pool, &in_order, member);
        vec_sort(&in_order, by_place);
        vec_each (member, &in_order) {
            const struct member *m[SIDES] = {0};
            for (enum side other = 0; other < SIDES; other++)
                if (lists[other].count)
                    m[other] = bsearch(*member, lists[other].items, lists[other].count,
                                       sizeof(**member), by_name);
            m[side] = *member;
            if ((side == HOST || !m[HOST]) && merge_member(merger, m, comma))
                comma = ",";
            tail = side == HOST ? (*member)->end : tail;
        }
    }
    merger_put(merger, *skip_space(tail) == ',' ? skip_space(tail) + 1 : tail, objects[HOST]->end);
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
            (top->end = scan(top->value, 0, &top->meaning, NULL, NULL)) &&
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
