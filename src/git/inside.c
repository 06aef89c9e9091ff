/* Watched paths as the command finds them, and the covers that the watcher asks for. */
#include "git/watcher.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "copies/git_copies.h"

static const struct watched_root *root_of(const struct watcher *w, const char *path)
{
    vec_each (root, &w->roots)
        if (path_below(path, root->now) && root->inside >= 0)
            return root;
    return NULL;
}

static int open_inside(const struct watcher *w, const char *path)
{
    const struct watched_root *root = root_of(w, path);
    const char *below = root ? path_below(path, root->now) : path + 1;
    return open_direct(root ? root->inside : w->view[VIEW_ROOT], *below ? below : ".",
                       O_PATH | O_NOFOLLOW);
}

static bool is_unchanged(const struct watched_path *p)
{
    return stamp_equal(p->stamp, stamp_at(AT_FDCWD, p->at.path, AT_SYMLINK_NOFOLLOW));
}

bool watcher_is_in_reach(const struct watcher *w, const struct watched_path *p)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = p->at.path;
    const struct watched_root *root = root_of(w, path);
    const char *planned = root ? path_after_rename(&pool, path, root->now, root->planned) : path;
    const struct mount *row = layout_mount_at(&w->plan->layout, planned);
    const struct watched_path *record =
        p->repo ? git_path_find(w->audit, GIT_SIBLING, p->repo->dir, NULL) : NULL;
    return git_can_write(w->audit, path) &&
           (row->kind == MOUNT_WRITE || (record && record->exposed) ||
            (row->guarded && (row->rule->flags & RULE_GIT) && same(row->path, planned)));
}

static enum cover_kind copy_cover(const struct watched_path *p)
{
    if (p->row)
        return p->row->kind == MOUNT_REDIRECT ? COVER_LINK : COVER_COPY;
    return p->kind == GIT_CONFIG && git_path_is_internal(p) ? COVER_LINK : COVER_COPY;
}

/* Whether the command must not even read the host's file. */
static bool must_not_show(const struct watched_path *p)
{
    if (!p->row)
        return p->is_denied;
    return p->row->kind == MOUNT_HIDE || (p->is_private && !(p->row->rule->flags & RULE_GIT));
}

static enum cover_kind cover_for(const struct watched_path *p)
{
    bool fits = (p->row ? p->row->is_folder : p->kind == GIT_HOOKS) ? S_ISDIR(p->stamp.mode)
                                                                    : S_ISREG(p->stamp.mode);
    if (fits && (p->is_private || (!p->row && p->kind == GIT_HOOKS && p->repo)))
        return copy_cover(p);
    return must_not_show(p) ? COVER_HIDE : COVER_READ_ONLY;
}

int watcher_open_uncovered(struct watcher *w, struct watched_path *p)
{
    AUTO_FD int fd = open_inside(w, p->at.path);
    struct statvfs st;
    if (fd < 0 && is_fault(errno))
        git_fail(&w->audit->failure, "cannot examine %s: %m%s", p->at.path,
                 errno == EMFILE ? "; raise ulimit -n" : "");
    struct stamp inside = stamp_at(fd, "", AT_EMPTY_PATH);
    p->is_unsettled |= !is_unchanged(p);
    if (!inside.mode || !stamp_same_file(inside, p->stamp) ||
        (!must_not_show(p) && fstatvfs(fd, &st) == 0 && (st.f_flag & ST_RDONLY)))
        return -1;
    return fd_take(&fd);
}

/* Asks for a cover. Failure ends the run, unless the path has changed and is audited again. */
static void require_cover(struct watcher *w, struct watched_path *p, enum cover_kind kind,
                          int target)
{
    int code = watcher_ask(w, p, kind, target, false);
    if (code && !(code == ENOENT && p->is_unsettled) && is_unchanged(p))
        git_fail(&w->audit->failure, "cannot cover %s: %s", p->at.path, strerror(code));
}

/* Without pins, a rename would carry the file out from under the next run's rule. */
static void pin_above(struct watcher *w, struct watched_path *p)
{
    AUTO_POOL struct pool pool = {0};
    p->needs_pins = false;
    for (const char *folder = path_parent(&pool, p->at.path);
         git_can_write(w->audit, path_parent(&pool, folder)) && !same(folder, "/");
         folder = path_parent(&pool, folder)) {
        AUTO_FD int fd = open_inside(w, folder);
        if (fd >= 0)
            require_cover(w, p, COVER_PIN, fd);
    }
}

/* A config file that is new in a git folder stays removable for as long as it is harmless. */
static bool wants_cover(const struct watched_path *p)
{
    if (p->row || p->is_private || p->kind == GIT_RULE || p->kind == GIT_SIBLING)
        return true;
    if (!git_kind_is_obeyed(p->kind) || git_path_is_exposed(p) || S_ISLNK(p->stamp.mode))
        return false;
    return p->kind == GIT_HOOKS ? git_path_can_be_private(p) : !p->is_tainted;
}

void watcher_cover(struct watcher *w, struct watched_path *p)
{
    if (!wants_cover(p))
        return;
    AUTO_FD int uncovered = watcher_open_uncovered(w, p);
    enum cover_kind kind = cover_for(p);
    if (p->needs_pins && (uncovered >= 0 || p->row))
        pin_above(w, p);
    if (uncovered >= 0 || (kind >= COVER_COPY && p->is_private && p->kind != GIT_RULE))
        require_cover(w, p, kind, uncovered);
    p->is_private |= uncovered >= 0 && kind >= COVER_COPY;
}

bool watcher_make_private(struct watcher *w, struct watched_path *p)
{
    AUTO_FD int uncovered = watcher_open_uncovered(w, p);
    if (uncovered < 0 || (p->kind == GIT_CONFIG && !S_ISREG(p->stamp.mode)))
        return is_unchanged(p);
    int code = watcher_ask(w, p, copy_cover(p), uncovered, true);
    if (!code)
        watcher_note_private(w, p);
    return code != EAGAIN && code != ENOENT;
}

const char *watcher_copy_of(struct pool *pool, const struct watcher *w,
                            const struct watched_path *p)
{
    return git_copy_path(pool, w->plan, p->row ? p->row->path : p->at.path, p->kind == GIT_HOOKS);
}

struct watched_path *watcher_note_private(struct watcher *w, struct watched_path *p)
{
    struct watched_path *copy = NULL;
    p->is_private = true;
    if (p->kind == GIT_CONFIG && git_path_is_internal(p) &&
        (copy = git_path_add(w->audit, GIT_COPY, watcher_copy_of(w->pool, w, p), NULL)))
        copy->original = p;
    return copy;
}
