/* Finds where secrets are kept, whatever the caller's variables say. */
#include "scrub/places.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"

enum {
    BUNDLE_LIMIT = 16 << 20
};

const char *text_without_variables(struct planner *p, const struct setting *line, const char *home)
{
    struct caller caller = *p->facts->caller;
    struct variables variables = p->policy->variables;
    struct setting plain = *line;
    struct error ignored;
    caller.environment.count = 0;
    caller.home = home ? home : caller.home;
    variables.caller = &caller;
    return setting_resolve(p->pool, &plain, &variables, &ignored) == 0 ? plain.text : NULL;
}

/* A variable such as HOME can move a place while secrets remain in the usual one, so both count. */
const char *secret_place_at(struct planner *p, strings *places, const char *path)
{
    strings named = {0};
    if (!places->count)
        setting_each (line, p->policy, KEY_SECRET_PLACE) {
            const char *texts[] = {line->text, text_without_variables(p, line, NULL),
                                   text_without_variables(p, line, p->facts->caller->passwd_home)};
            array_each (text, texts)
                if (*text && **text == '/' && !strings_contain(&named, *text))
                    vec_push(p->pool, &named, *text);
        }
    vec_each (text, &named)
        vec_push(p->pool, places, path_real(p->pool, *text));
    vec_each (place, places)
        if (path_below(path, *place) || path_below(*place, path))
            return *place;
    return NULL;
}

/* A client's certificate may have its key in the same file. */
bool holds_no_key(struct pool *pool, const char *path, const char *mark)
{
    buffer text = {0};
    AUTO_FD int fd = S_ISREG(stamp_at(AT_FDCWD, path, 0).mode)
                         ? open_direct(AT_FDCWD, path, O_RDONLY | O_NONBLOCK)
                         : -1;
    bool is_public = fd >= 0 && fd_read_all(pool, fd, BUNDLE_LIMIT, &text) == 0 &&
                     strstr(buffer_text(&text), mark) &&
                     !memmem(text.items, text.count, "PRIVATE KEY", strlen("PRIVATE KEY"));
    /* The text is wiped, since the sandbox's first process may be a fork of this one. */
    if (text.count)
        explicit_bzero(text.items, text.count);
    return is_public;
}

bool is_certificate(struct pool *pool, const char *path)
{
    return holds_no_key(pool, path, "-----BEGIN CERTIFICATE-----");
}
