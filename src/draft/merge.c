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

int entry_from_stat(struct originals *from, enum side side, const char *path, const struct stat *st,
                    struct entry *out)
{
    *out = entry_absent(path);
    out->state.mode = st->st_mode & (S_IFMT | 0777);
    *(side == SIDE_DRAFT ? &out->state.in_draft : &out->state.in_checkout) = stamp_of(st);
    out->state.size = S_ISREG(st->st_mode) ? st->st_size : 0;
    if (!S_ISLNK(st->st_mode))
        return 0;
    AUTO_FD int link = open_below(from->tops[side], path, O_PATH | O_NOFOLLOW);
    return link >= 0 && (out->target = read_link(from->git->pool, link, "")) ? 0 : -1;
}

static int entry_look(struct originals *from, enum side side, const char *path, struct stat *st,
                      struct entry *out)
{
    return side_look(from->tops[side], path, st) < 0 ? -1
                                                     : entry_from_stat(from, side, path, st, out);
}

int entries_equal(struct originals *from, const struct entry *a, const struct entry *b)
{
    return a->state.mode == b->state.mode ? originals_equal(from, a, b) : 0;
}

/* Where both sides have changed the mode, only the bit that git keeps can clash. That gives 0. */
static uint32_t merge_modes(uint32_t base, uint32_t ours, uint32_t theirs)
{
    if (ours == base || theirs == base)
        return ours == base ? theirs : ours;
    if (!((ours ^ theirs) & S_IXUSR))
        return ours;
    return !base ? 0 : (theirs ^ base) & S_IXUSR ? theirs : ours;
}

static void hold_bytes(struct entry *entry, buffer bytes)
{
    entry->bytes = buffer_text(&bytes);
    entry->state.size = (int64_t)bytes.count;
}

/* A file that git cannot merge, such as a binary one, clashes and gives no result. */
static int merge_text(struct originals *from, const struct entry *const versions[3],
                      struct entry *result)
{
    AUTO_POOL struct pool pool = {0};
    uint32_t mode = result->state.mode;
    buffer texts[3], merged;
    *result = entry_absent(result->path);
    for (size_t i = 0; i < LENGTH(texts); i++)
        if (original_read(from, versions[i], &pool, &texts[i]) < 0)
            return errno == ENOENT ? CHANGE_CLASH : -1;
    int clashes = git_merge(from->git, marker_tag(&pool, from->git->draft), texts, &merged);
    if (clashes < 0)
        return CHANGE_CLASH;
    hold_bytes(result, merged);
    result->state.mode = mode;
    return clashes ? CHANGE_CLASH : CHANGE_MERGED;
}

/* A file that one side edited and the other deleted gets markers around nothing. */
static int merge_files(struct originals *from, const struct entry *base, const struct entry *ours,
                       const struct entry *theirs, struct entry *result)
{
    const struct entry *const versions[] = {ours, base, theirs};
    uint32_t our_mode = ours->state.mode, their_mode = theirs->state.mode;
    uint32_t mode =
        our_mode && their_mode ? merge_modes(base->state.mode, our_mode, their_mode) : 0;
    if (!mode) {
        result->state.mode = our_mode ? our_mode : their_mode;
        int outcome = merge_text(from, versions, result);
        if (outcome == CHANGE_MERGED)
            *result = entry_absent(result->path);
        return outcome < 0 ? -1 : CHANGE_CLASH;
    }
    int untouched = originals_equal(from, base, ours), alike = 0;
    if (!untouched && !(alike = originals_equal(from, ours, theirs)))
        alike = originals_equal(from, base, theirs);
    if (untouched < 0 || alike < 0)
        return -1;
    *result = untouched ? *theirs : *ours;
    result->state.mode = mode;
    int outcome = untouched ? CHANGE_TAKEN
                  : alike   ? CHANGE_MERGED
                            : merge_text(from, versions, result);
    if (outcome < 0 || outcome == CHANGE_CLASH)
        return outcome;
    int had = entries_equal(from, result, ours);
    return had < 0 ? -1 : had ? CHANGE_HAD : outcome;
}

/* Gives the outcome of taking the change from `base` to `theirs` into `ours`. */
static int merge(struct originals *from, const struct entry *base, const struct entry *ours,
                 const struct entry *theirs, struct entry *result)
{
    uint32_t was = base->state.mode, here = ours->state.mode, now = theirs->state.mode;
    int had = entries_equal(from, ours, theirs);
    int untouched = had ? 0 : entries_equal(from, ours, base);
    *result = *theirs;
    if (had < 0 || untouched < 0)
        return -1;
    if (had || untouched)
        return had ? CHANGE_HAD : CHANGE_TAKEN;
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
 * clean or stash puts away. That must not take it from the checkout too. So where the draft lacks
 * some of it, and has nothing else in its place, the base goes back to the last shared commit. */
static int fall_back_if_tidied(struct changes *changes, struct change *change)
{
    struct originals *from = &changes->originals;
    struct entry brought = change->was, draft, committed, checkout, unused;
    for (size_t i = change->kept; brought.flags & ENTRY_ON_TOP && --i > change->first;)
        brought = changes->base.entries.items[i - 1];
    const char *path = brought.path;
    struct stat st;
    if (!(brought.flags & ENTRY_BROUGHT) || S_ISDIR(brought.state.mode) ||
        changes_name_exactly(changes, path))
        return 0;
    if (entry_look(from, SIDE_DRAFT, path, &st, &draft) < 0)
        return -1;
    if (entries_equal(from, &change->was, &draft) ||
        !commits_find_shared(changes, path, &committed))
        return 0;
    if (!((brought.state.mode ^ committed.state.mode) & (S_IFMT | S_IXUSR)))
        brought.state.mode = committed.state.mode;
    int outcome = entries_equal(from, &brought, &committed)
                      ? CHANGE_HAD
                      : merge(from, &committed, &draft, &brought, &unused);
    if (outcome != CHANGE_TAKEN && outcome != CHANGE_MERGED)
        return outcome < 0 ? -1 : 0;
    if (entry_look(from, SIDE_CHECKOUT, path, &st, &checkout) == 0 &&
        !entries_equal(from, &checkout, &committed) &&
        (!changes->named.count || paths_cover(&changes->named, path) >= 0))
        vec_push(changes->pool, &changes->undone, path);
    committed.flags = change->was.flags;
    committed.state.ignored = brought.state.ignored;
    change->was = committed;
    return 0;
}

/* The last of a path's versions that stands, or -1. One is wholly undone if the checkout has the
 * change that would take it back. */
static ssize_t last_standing(struct originals *from, const struct entry *versions, size_t first,
                             size_t end)
{
    struct entry checkout, unused;
    struct stat st;
    size_t last = end - 1;
    if (last == first || from->tops[SIDE_CHECKOUT] < 0)
        return (ssize_t)last;
    int found = entry_look(from, SIDE_CHECKOUT, versions[first].path, &st, &checkout);
    for (size_t i = end; !found && i-- > first;)
        if ((found = entries_equal(from, &versions[i], &checkout)))
            last = i;
    for (; !found && last > first; last--) {
        int outcome = merge(from, &versions[last], &checkout, &versions[last - 1], &unused);
        if ((found = outcome < 0 ? -1 : outcome != CHANGE_HAD))
            break;
    }
    return found < 0 ? -1 : (ssize_t)last;
}

/* Each version is merged, since only then can an apply that was undone for the pull be told. */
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
        int outcome = merge(from, old, version, pulled, &result);
        if (!(version->flags & ENTRY_ON_TOP))
            brought = version->flags & ENTRY_BROUGHT;
        result.flags = brought;
        if (outcome >= 0 && outcome != CHANGE_CLASH)
            vec_push(&pool, &merged, result);
    }
    ssize_t last = merged.count ? last_standing(from, merged.items, 0, merged.count) : -1;
    if (last >= 0 && !entries_equal(from, &merged.items[last], pulled))
        *pulled = merged.items[last];
}

int change_find_base(struct changes *changes, struct change *change)
{
    const struct entry *versions = changes->base.entries.items;
    ssize_t last = change->end > change->first
                       ? last_standing(&changes->originals, versions, change->first, change->end)
                       : 0;
    if (last < 0)
        return -1;
    change->kept = change->end > change->first ? (size_t)last + 1 : change->first;
    change->was = change->end > change->first ? versions[last] : entry_absent(change->now.path);
    return fall_back_if_tidied(changes, change);
}

/* A command may be writing the source's file, so a merge works on a copy that was read at one go.
 */
static int hold_source(struct changes *changes, struct entry *now)
{
    struct originals *from = &changes->originals;
    for (int attempt = 0; attempt < 50; attempt++) {
        struct entry seen;
        struct stat st;
        if (entry_look(from, changes->source, now->path, &st, &seen) < 0)
            return -1;
        if (seen.state.mode != now->state.mode || seen.state.size > MEMORY_LIMIT)
            return 0;
        buffer bytes;
        AUTO_FD int still =
            original_read(from, &seen, changes->pool, &bytes) < 0 ? -1 : original_open(from, &seen);
        if (still < 0)
            continue;
        seen.state.ignored = now->state.ignored;
        *now = seen;
        hold_bytes(now, bytes);
        return 0;
    }
    return 0;
}

int change_judge(struct changes *changes, struct change *change)
{
    struct originals *from = &changes->originals;
    struct entry *here = &change->here, *now = &change->now, unused;
    enum side target = changes_target(changes);
    if (from->tops[target] < 0)
        *here = change->was;
    else if (entry_look(from, target, now->path, &change->seen, here) < 0)
        return -1;
    if (S_ISREG(now->state.mode) && entries_equal(from, here, &change->was) == 0 &&
        entries_equal(from, here, now) == 0 && hold_source(changes, now) < 0)
        return -1;
    int outcome = merge(from, &change->was, here, now, &change->result);
    /* A pulled blob is not the file that git made of it, if it converts the ends of lines. */
    if (outcome == CHANGE_CLASH && change->kept - change->first > 1 &&
        change->was.state.pack == PACK_BLOB) {
        const struct entry *before = &changes->base.entries.items[change->kept - 2];
        if (!entries_equal(from, before, now) &&
            merge(from, before, here, now, &unused) == CHANGE_HAD)
            outcome = CHANGE_HAD;
    }
    change->outcome = (enum outcome_of_change)outcome;
    return outcome < 0 ? -1 : 0;
}
