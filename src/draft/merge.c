/* Git merges the text. The rest is decided here, as git would: a side that has not changed
 * something gives way, and modes merge apart from bytes. */
#include "draft/merge.h"

#include <errno.h>

#include "base/fd.h"
#include "draft/commits.h"
#include "draft/walk.h"

int side_look(int top, const char *path, struct stat *out)
{
    AUTO_FD int fd = open_below(top, path, O_PATH | O_NOFOLLOW);
    *out = (struct stat){0};
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    return fstat(fd, out);
}

struct entry entry_from_stat(struct originals *from, enum side side, const char *path,
                             const struct stat *st)
{
    struct entry entry = {
        path,
        "",
        {.size = S_ISREG(st->st_mode) ? st->st_size : 0, .mode = st->st_mode & (S_IFMT | 0777)}};
    entry.state.stamps[side] = stamp_of(st);
    if (!S_ISLNK(st->st_mode))
        return entry;
    AUTO_FD int link = open_below(from->tops[side], path, O_PATH | O_NOFOLLOW);
    const char *target = link < 0 ? NULL : read_link(from->git->pool, link, "");
    if (target)
        entry.target = target;
    else
        originals_note_failure(from, path);
    return entry;
}

/* `seen` may be NULL. */
static struct entry entry_look(struct originals *from, enum side side, const char *path,
                               struct stat *seen)
{
    struct stat st;
    if (side_look(from->tops[side], path, &st) < 0)
        originals_note_failure(from, path);
    if (seen)
        *seen = st;
    return entry_from_stat(from, side, path, &st);
}

bool entries_equal(struct originals *from, const struct entry *a, const struct entry *b)
{
    return a->state.mode == b->state.mode && originals_equal(from, a, b);
}

/* Where both sides have changed the mode, only the executable bit can clash, which gives 0. Every
 * bit that our side changed stays, so that a file which it closed to others is not opened again. */
static uint32_t merge_modes(uint32_t base, uint32_t ours, uint32_t theirs)
{
    if (ours == base || theirs == base)
        return ours == base ? theirs : ours;
    if (!((ours ^ theirs) & S_IXUSR))
        return ours;
    if (!base)
        return 0;
    return (theirs ^ base) & S_IXUSR ? base ^ ((ours ^ base) | (theirs ^ base)) : ours;
}

static void hold_bytes(struct entry *entry, buffer bytes)
{
    entry->bytes = buffer_text(&bytes);
    entry->state.size = (int64_t)bytes.count;
}

/* A file that git cannot merge, such as a binary one, clashes and gives no result. */
static enum outcome_of_change
merge_text(struct originals *from, const struct entry *const versions[3], struct entry *result)
{
    AUTO_POOL struct pool pool = {0};
    uint32_t mode = result->state.mode;
    buffer texts[3], merged;
    *result = entry_absent(result->path);
    for (size_t i = 0; i < LENGTH(texts); i++)
        if (original_read(from, versions[i], &pool, &texts[i]) < 0) {
            if (errno != ENOENT)
                originals_note_failure(from, result->path);
            return CHANGE_CLASH;
        }
    int clashes = git_merge(from->git, marker_tag(&pool, from->git->draft), texts, &merged);
    if (clashes < 0)
        return CHANGE_CLASH;
    hold_bytes(result, merged);
    result->state.mode = mode;
    return clashes ? CHANGE_CLASH : CHANGE_MERGED;
}

/* A file that one side edited and the other deleted gets markers around nothing. */
static enum outcome_of_change merge_files(struct originals *from, const struct entry *base,
                                          const struct entry *ours, const struct entry *theirs,
                                          struct entry *result)
{
    const struct entry *const versions[] = {ours, base, theirs};
    uint32_t our_mode = ours->state.mode, their_mode = theirs->state.mode;
    uint32_t mode =
        our_mode && their_mode ? merge_modes(base->state.mode, our_mode, their_mode) : 0;
    if (!mode) {
        result->state.mode = our_mode ? our_mode : their_mode;
        if (merge_text(from, versions, result) == CHANGE_MERGED)
            *result = entry_absent(result->path);
        return CHANGE_CLASH;
    }
    bool untouched = originals_equal(from, base, ours);
    *result = untouched ? *theirs : *ours;
    result->state.mode = mode;
    if (!untouched && !originals_equal(from, ours, theirs) &&
        !originals_equal(from, base, theirs) && merge_text(from, versions, result) == CHANGE_CLASH)
        return CHANGE_CLASH;
    return entries_equal(from, result, ours) ? CHANGE_HAD
           : untouched                       ? CHANGE_TAKEN
                                             : CHANGE_MERGED;
}

/* Gives the outcome of taking the change from `base` to `theirs` into `ours`. */
static enum outcome_of_change merge(struct originals *from, const struct entry *base,
                                    const struct entry *ours, const struct entry *theirs,
                                    struct entry *result)
{
    uint32_t was = base->state.mode, here = ours->state.mode, now = theirs->state.mode;
    *result = *theirs;
    if (entries_equal(from, ours, theirs))
        return CHANGE_HAD;
    if (entries_equal(from, ours, base))
        return CHANGE_TAKEN;
    /* A folder keeps the mode that the target gave it, and stays away if the target removed it. */
    if (S_ISDIR(now) && (S_ISDIR(here) || S_ISDIR(was)))
        return CHANGE_HAD;
    /* A transfer that was cut short can leave a path missing, between a folder and a file. */
    if (S_ISDIR(was) ? S_ISDIR(here) || !here : was && !here && S_ISDIR(now))
        return CHANGE_TAKEN;
    *result = entry_absent(ours->path);
    if ((was && !S_ISREG(was)) || (here && !S_ISREG(here)) || (now && !S_ISREG(now)))
        return CHANGE_CLASH;
    return merge_files(from, base, ours, theirs, result);
}

/* What an update brought and no commit of the draft's holds is to git a stray edit, which a reset,
 * clean or stash removes. That must not remove it from the checkout too. So where the draft lacks
 * some of it, and has nothing else in its place, the base goes back to the last shared commit. */
static void fall_back_if_tidied(struct changes *changes, struct change *change)
{
    struct originals *from = &changes->originals;
    struct entry brought = change->was, committed, unused;
    for (size_t i = change->kept; brought.flags & ENTRY_ON_TOP && --i > change->first;)
        brought = changes->base.entries.items[i - 1];
    const char *path = brought.path;
    if (!(brought.flags & ENTRY_BROUGHT) || S_ISDIR(brought.state.mode) ||
        paths_find(&changes->named, path))
        return;
    struct entry draft = entry_look(from, SIDE_DRAFT, path, NULL);
    if (entries_equal(from, &change->was, &draft) ||
        !commits_find_shared(changes, path, &committed))
        return;
    if (!((brought.state.mode ^ committed.state.mode) & (S_IFMT | S_IXUSR)))
        brought.state.mode = committed.state.mode;
    enum outcome_of_change outcome = entries_equal(from, &brought, &committed)
                                         ? CHANGE_HAD
                                         : merge(from, &committed, &draft, &brought, &unused);
    if (outcome == CHANGE_HAD || outcome == CHANGE_CLASH)
        return;
    if (from->tops[SIDE_CHECKOUT] >= 0 && changes_include(changes, path)) {
        struct entry checkout = entry_look(from, SIDE_CHECKOUT, path, NULL);
        if (!entries_equal(from, &checkout, &committed))
            vec_push(changes->pool, &changes->undone, path);
    }
    committed.flags = change->was.flags;
    committed.state.ignored = brought.state.ignored;
    change->was = committed;
}

/* How many of a path's versions stand. One is wholly undone if the checkout has the change that
 * would take it back. */
static size_t count_standing(struct originals *from, const struct entry *versions, size_t count)
{
    if (count < 2 || from->tops[SIDE_CHECKOUT] < 0)
        return count;
    struct entry checkout = entry_look(from, SIDE_CHECKOUT, versions->path, NULL), unused;
    for (size_t i = count; i > 0; i--)
        if (entries_equal(from, &versions[i - 1], &checkout))
            return i;
    while (count > 1 && merge(from, &versions[count - 1], &checkout, &versions[count - 2],
                              &unused) == CHANGE_HAD)
        count--;
    return count;
}

/* Every version is merged, so that an apply that the user undid before the pull is recognised. */
void merge_pulled(struct originals *from, const entries *all, const struct entry *old,
                  struct entry *pulled)
{
    AUTO_POOL struct pool pool = {0};
    entries merged = {0};
    uint32_t brought = 0;
    size_t first = all->count - 1;
    while (first && same(all->items[first - 1].path, pulled->path))
        first--;
    for (const struct entry *version = all->items + first; version <= vec_last(all); version++) {
        struct entry result;
        bool clashes = merge(from, old, version, pulled, &result) == CHANGE_CLASH;
        if (!(version->flags & ENTRY_ON_TOP))
            brought = version->flags & ENTRY_BROUGHT;
        result.flags = brought;
        if (!clashes)
            vec_push(&pool, &merged, result);
    }
    if (!merged.count)
        return;
    merged.count = count_standing(from, merged.items, merged.count);
    if (!entries_equal(from, vec_last(&merged), pulled))
        *pulled = *vec_last(&merged);
}

void change_find_base(struct changes *changes, struct change *change)
{
    const struct entry *all = changes->base.entries.items;
    change->kept = change->first;
    change->was = entry_absent(change->now.path);
    if (change->end == change->first)
        return;
    change->kept +=
        count_standing(&changes->originals, all + change->first, change->end - change->first);
    change->was = all[change->kept - 1];
    fall_back_if_tidied(changes, change);
}

/* A command may be writing the source's file, so a merge works on a consistent copy. */
static void hold_source(struct changes *changes, struct entry *now)
{
    struct originals *from = &changes->originals;
    for (int attempt = 0; attempt < 50; attempt++) {
        struct entry seen = entry_look(from, changes->source, now->path, NULL);
        if (seen.state.mode != now->state.mode || seen.state.size > MEMORY_LIMIT)
            return;
        buffer bytes;
        AUTO_FD int still =
            original_read(from, &seen, changes->pool, &bytes) < 0 ? -1 : original_open(from, &seen);
        if (still < 0)
            continue;
        seen.state.ignored = now->state.ignored;
        *now = seen;
        hold_bytes(now, bytes);
        return;
    }
}

void change_judge(struct changes *changes, struct change *change)
{
    struct originals *from = &changes->originals;
    struct entry *here = &change->here, *now = &change->now, unused;
    *here = target_of(changes) < 0
                ? change->was
                : entry_look(from, changes_target(changes), now->path, &change->seen);
    if (S_ISREG(now->state.mode) && !entries_equal(from, here, &change->was) &&
        !entries_equal(from, here, now))
        hold_source(changes, now);
    change->outcome = merge(from, &change->was, here, now, &change->result);
    /* A pulled blob is not the file that git made of it, if it converts the ends of lines. */
    if (change->outcome == CHANGE_CLASH && change->kept - change->first > 1 &&
        change->was.state.pack == PACK_BLOB) {
        const struct entry *before = &changes->base.entries.items[change->kept - 2];
        if (!entries_equal(from, before, now) &&
            merge(from, before, here, now, &unused) == CHANGE_HAD)
            change->outcome = CHANGE_HAD;
    }
}
