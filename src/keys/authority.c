/* The certificate authority by which the helper stands in for the credentials' hosts. Making one
 * costs more than a whole start, so the certificates are cached in the state folder, which no run
 * can write. So are the bundles that hold the authority, which are mounted from there. The
 * authority's private key is never stored, and only sandboxes trust the authority. */
#include "keys/lender.h"

#include <errno.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"
#include "keys/stored_keys.h"

#define KEPT_MS (30LL * 24 * 3600 * 1000) /* a certificate itself is valid for a year */

enum {
    ANSWER_LIMIT = 32 << 20,
    BUNDLE_LIMIT = 16 << 20,
};

/* How to make one of the cached files. */
struct recipe {
    int (*make)(struct launch *l, const struct recipe *recipe, buffer *out);
    strings words;  /* the helper's arguments, or the text that starts a bundle */
    strings inputs; /* the files that it is made from */
};

static bool is_younger(int folder, const char *name, int64_t ms)
{
    struct stamp stamp = stamp_at(folder, name, AT_SYMLINK_NOFOLLOW);
    return stamp.mode && stamp_age_ms(stamp) >= 0 && stamp_age_ms(stamp) < ms;
}

/* Runs one of the helper's subcommands (see net/protocol.h), and collects its output. */
static int run_helper_subcommand(struct launch *l, const struct recipe *recipe, buffer *out)
{
    const char *helper = network_of(l->plan)->helper;
    const char *input = recipe->inputs.count ? recipe->inputs.items[0] : "/dev/null";
    if (!helper)
        return fail(l->err, "the network helper " HELPER_DIR "/" HELPER " is missing; install it");
    AUTO_FD int in = open_direct(AT_FDCWD, input, O_RDONLY | O_NONBLOCK);
    struct program program = {helper, recipe->words.items, .in = in};
    int status = in < 0 ? -1 : child_collect(l->pool, program, ANSWER_LIMIT, out);
    if (status < 0)
        return fail(l->err, "%m");
    return status ? fail(l->err, "%s", out->count ? out->items : HELPER " failed") : 0;
}

/* Takes only the certificates: such a file may hold a private key too, or be hidden inside. */
static int join_certificates(struct launch *l, const struct recipe *recipe, buffer *out)
{
    static const char *const marks[][2] = {
        {"-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"},
        {"-----BEGIN TRUSTED CERTIFICATE-----", "-----END TRUSTED CERTIFICATE-----"},
    };
    buffer_add(l->pool, out, recipe->words.items[0], strlen(recipe->words.items[0]));
    vec_each (path, &recipe->inputs) {
        AUTO_POOL struct pool scratch = {0};
        const char *text = read_file(&scratch, AT_FDCWD, *path, BUNDLE_LIMIT), *end;
        if (!text && (errno == ENOMEM || errno == EMFILE || errno == EIO))
            return fail(l->err, "cannot read %s: %m", *path);
        array_each (mark, marks)
            for (const char *at = text;
                 at && (at = strstr(at, (*mark)[0])) && (end = strstr(at, (*mark)[1])); at = end) {
                buffer_add(l->pool, out, at, (size_t)(end - at) + strlen((*mark)[1]));
                buffer_add(l->pool, out, "\n", 1);
            }
    }
    return 0;
}

/* Makes the file unless it is cached, and returns its path, or NULL. Old files stay for twice
 * KEPT_MS, so that none is removed just as another start has chosen it. */
static const char *cached_file(struct launch *l, const struct folder *kept,
                               const struct recipe *recipe)
{
    const char *key = text_join(l->pool, &recipe->words, " ");
    vec_each (input, &recipe->inputs)
        key =
            pool_printf(l->pool, "%s %s", key, stamp_text(l->pool, stamp_at(AT_FDCWD, *input, 0)));
    const char *name = text_hash(l->pool, key);
    strings names = {0};
    buffer made = {0};
    if (!is_younger(kept->fd, name, KEPT_MS)) {
        (void)dir_list(l->pool, kept->fd, ".", &names);
        vec_each (old, &names)
            if (!is_younger(kept->fd, *old, 2 * KEPT_MS))
                (void)unlinkat(kept->fd, *old, 0);
        if (recipe->make(l, recipe, &made) < 0 ||
            stored_write(l->pool, kept, name, made.items, made.count, l->err) < 0)
            return NULL;
    }
    return path_join(l->pool, kept->path, name);
}

static int set_mount_source(struct launch *l, const struct mount *row, const char *path)
{
    l->sources[row - l->plan->layout.mounts.items].path = path;
    return path ? 0 : -1;
}

/* A Java store that another rule covers is left as that rule has it. */
static int fill_java_stores(struct launch *l, const struct folder *kept, const char *authority)
{
    const char *words[] = {HELPER, HELPER_JAVA_STORE, authority, NULL};
    vec_each (path, &lending_of(l->plan)->java_stores) {
        const struct mount *row = layout_mount_at(&l->plan->layout, *path);
        const struct recipe store = {run_helper_subcommand, {words, LENGTH(words) - 1}, {path, 1}};
        if (row->kind == MOUNT_TEXT && !*row->text &&
            set_mount_source(l, row, cached_file(l, kept, &store)) < 0)
            return fail_within(l->err, "cannot add the run's authority to a copy of %s: ", *path);
    }
    return 0;
}

int authority_install(struct launch *l)
{
    const struct lending *lending = lending_of(l->plan);
    if (!lending->bundle)
        return 0;
    const struct mount *row = layout_mount_at(&l->plan->layout, lending->bundle);
    AUTO_FOLDER struct folder kept = NO_FOLDER;
    struct recipe recipe = {run_helper_subcommand};
    if (row->kind != MOUNT_TEXT)
        return fail(l->err,
                    "a credential needs %s for the run's authority, and %s covers it; remove that "
                    "rule",
                    lending->bundle, origin_text(l->pool, &row->rule->origin));
    vec_push(l->pool, &recipe.words, HELPER);
    vec_push(l->pool, &recipe.words, HELPER_AUTHORITY);
    vec_each (host, &lending->tls_hosts)
        vec_push(l->pool, &recipe.words, *host);
    const char *path = folder_enter(l->pool, &l->state, "authorities", true, &kept, l->err) < 0
                           ? NULL
                           : cached_file(l, &kept, &recipe);
    if (!path)
        return fail_within(l->err, "cannot make the run's authority: ");
    const char *made = read_file(l->pool, AT_FDCWD, path, ANSWER_LIMIT);
    if (!made)
        return fail(l->err, "cannot read %s: %m", path);
    const char *identity = lender_of(l)->identity = *made ? strstr(made + 1, "-----BEGIN") : NULL;
    if (!identity)
        return fail(l->err, "a file in %s is damaged; remove that folder", kept.path);
    const char *authority = pool_strndup(l->pool, made, (size_t)(identity - made));
    recipe = (struct recipe){join_certificates, {&authority, 1}, lending->authorities};
    if (fill_java_stores(l, &kept, authority) < 0)
        return -1;
    return set_mount_source(l, row, cached_file(l, &kept, &recipe));
}
