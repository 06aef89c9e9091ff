/* The authority by which the helper stands in for the credentials' hosts. Making one costs more
 * than a whole start, so what the helper has made is kept in the state folder, which no run sees.
 * The authority's own key is not among that, and only sandboxes trust it. */
#include "keys/lender.h"

#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/stamp.h"
#include "base/text.h"
#include "keys/stored_keys.h"

#define KEPT_MS (30LL * 24 * 3600 * 1000) /* of the year for which a certificate is valid */

enum {
    ANSWER_LIMIT = 32 << 20
};

static bool is_fresh(int folder, const char *name)
{
    struct stamp stamp = stamp_at(folder, name, AT_SYMLINK_NOFOLLOW);
    return stamp.mode && stamp_age_ms(stamp) >= 0 && stamp_age_ms(stamp) < KEPT_MS;
}

/* A failure only makes the next start slower. */
static void keep(struct pool *pool, const struct folder *kept, const char *name, const buffer *made)
{
    strings names = {0};
    (void)dir_list(pool, kept->fd, ".", &names);
    vec_each (old, &names)
        if (!is_fresh(kept->fd, *old))
            (void)unlinkat(kept->fd, *old, 0);
    (void)stored_write(pool, kept, name, made->items, made->count, &(struct error){0});
}

/* What one of the subcommands in net/protocol.h prints. `input` is a path, or NULL. */
static int output_of(struct launch *l, const struct folder *kept, const strings *words,
                     const char *input, buffer *out)
{
    const char *helper = network_of(l->plan)->helper;
    const char *version = input ? stamp_text(l->pool, stamp_at(AT_FDCWD, input, 0)) : "";
    const char *name =
        text_hash(l->pool, pool_printf(l->pool, "%s %s", text_join(l->pool, words, " "), version));
    AUTO_FD int fd = is_fresh(kept->fd, name) ? open_direct(kept->fd, name, O_RDONLY) : -1;
    if (fd >= 0 && fd_read_all(l->pool, fd, ANSWER_LIMIT, out) == 0 && out->count)
        return 0;
    if (!helper)
        return fail(l->err, "the network helper " HELPER_DIR "/" HELPER " is missing; install it");
    AUTO_FD int in = open_direct(AT_FDCWD, input ? input : "/dev/null", O_RDONLY | O_NONBLOCK);
    struct program program = {helper, words->items, .in = in};
    int status = in < 0 ? -1 : child_collect(l->pool, program, ANSWER_LIMIT, out);
    if (status < 0)
        return fail(l->err, "%m");
    if (status)
        return fail(l->err, "%s", out->count ? out->items : HELPER " failed");
    keep(l->pool, kept, name, out);
    return 0;
}

/* A store that someone's rule covers stays as that rule has it. */
static int fill_java_stores(struct launch *l, const struct folder *kept, const char *authority)
{
    const struct layout *layout = &l->plan->layout;
    const char *words[] = {HELPER, HELPER_JAVA_STORE, authority, NULL};
    vec_each (path, &lending_of(l->plan)->java_stores) {
        const struct mount *row = layout_mount_at(layout, *path);
        if (row->kind == MOUNT_TEXT && !*row->text &&
            output_of(l, kept, &(strings){words, LENGTH(words) - 1}, *path,
                      &l->sources[row - layout->mounts.items].bytes) < 0)
            return fail_within(l->err, "cannot add the run's authority to a copy of %s: ", *path);
    }
    return 0;
}

int authority_install(struct launch *l)
{
    const struct layout *layout = &l->plan->layout;
    const struct lending *lending = lending_of(l->plan);
    if (!lending->bundle)
        return 0;
    const struct mount *row = layout_mount_at(layout, lending->bundle);
    AUTO_FOLDER struct folder kept = NO_FOLDER;
    strings words = {0};
    buffer made = {0}, *bundle = &l->sources[row - layout->mounts.items].bytes;
    if (row->kind != MOUNT_TEXT)
        return fail(l->err,
                    "a credential needs %s for the run's authority, and %s covers it; remove that "
                    "rule",
                    lending->bundle, origin_text(l->pool, &row->rule->origin));
    vec_push(l->pool, &words, HELPER);
    vec_push(l->pool, &words, HELPER_AUTHORITY);
    vec_each (host, &lending->tls_hosts)
        vec_push(l->pool, &words, *host);
    (void)folder_enter(l->pool, &l->state, "authorities", true, &kept, &(struct error){0});
    if (output_of(l, &kept, &words, NULL, &made) < 0)
        return fail_within(l->err, "cannot make the run's authority: ");
    const char *identity = lender_of(l)->identity = strstr(made.items + 1, "-----BEGIN");
    if (!identity)
        return fail(l->err, "a file in %s is damaged; remove that folder", kept.path);
    buffer_add(l->pool, bundle, made.items, (size_t)(identity - made.items));
    if (fill_java_stores(l, &kept, buffer_text(bundle)) < 0)
        return -1;
    buffer_add(l->pool, bundle, lending->authorities, strlen(lending->authorities));
    return 0;
}
