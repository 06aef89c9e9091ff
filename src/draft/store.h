/* Where drafts are kept. Each is a folder STATE/drafts/KEY/NAME:
 *
 *   tree/       what the command sees at the workspace's path
 *   git/        what it sees at the git folder's, if that lies outside the workspace
 *   objects/    hard links to git's objects, which it sees read-only
 *   base/       what the changes are counted from; see manifest.h
 *   replaced/   what each apply took out of the checkout, and each update merged
 *   incoming/   where an update lays out its files
 *   conversations/   what it sees at the folders that draft.conversations names
 *   marks       the paths that runs denied, protected or watched; see marks.h
 *   record      the two paths above. It is written last, so a draft without one is debris.
 *   lock
 *
 * A command can write only tree/, git/ and conversations/, and every byte in them is hostile.
 * A dropped draft is moved to STATE/dropped; see drop.h. */
#pragma once

#include <time.h>

#include "base/folders.h"

#define DRAFT_TREE "tree"
#define DRAFT_GIT "git"
#define DRAFT_OBJECTS "objects"
#define DRAFT_BASE "base"
#define DRAFT_LOCK "lock"
#define DRAFT_INCOMING "incoming"
#define DRAFT_CONVERSATIONS "conversations"

enum side {
    SIDE_DRAFT,
    SIDE_CHECKOUT,
};

struct draft {
    const char *repo, *name;
    const char *path;
    const char *workspace;
    const char *git; /* the git folder that it stands in for outside the workspace, or NULL */
    time_t created;  /* 0 if it has not been made */
};

typedef VEC(struct draft) drafts;

/* Finds a draft, which need not exist, and changes nothing. */
int draft_find(struct pool *pool, const char *state, const char *repo, const char *name,
               struct draft *out, struct error *err);
/* Takes a draft's path apart, and returns its data root, or NULL if no draft of this user could lie
 * there. */
const char *draft_split_path(struct pool *pool, const char *path, const char **repo,
                             const char **name);
/* The drafts of one repo, or of all if `repo` is NULL. */
int drafts_list(struct pool *pool, const char *state, const char *repo, drafts *out,
                struct error *err);
/* Those below a folder of the state that `wanted` picks, whether or not they have been made. */
int drafts_select(struct pool *pool, const char *state, const char *place, const char *repo,
                  bool (*wanted)(const struct draft *draft), drafts *out, struct error *err);
const char *draft_part(struct pool *pool, const struct draft *draft, const char *part);
bool draft_is_running(const struct draft *draft);

enum lock_purpose {
    LOCK_TO_RUN,    /* makes the draft's folder if need be */
    LOCK_TO_CHANGE, /* fails if the draft is missing */
    LOCK_TO_DROP,   /* fails also if it is running */
    LOCK_TO_SWEEP,  /* never waits */
};

/* Waits until nobody else is making, applying or dropping the draft, reads its record again, and
 * returns a descriptor that keeps it so. */
int draft_lock(struct pool *pool, struct draft *draft, enum lock_purpose purpose,
               struct error *err);
/* Turns LOCK_TO_RUN into one that other runs can share. */
int draft_share(const struct draft *draft, int lock, struct error *err);

/* These need a lock. */
int draft_write_record(struct pool *pool, const struct draft *draft, struct error *err);
int draft_clear(struct pool *pool, const struct draft *draft, struct error *err);
int draft_remove(struct pool *pool, const struct draft *draft, struct error *err);

/* Removes the drafts that drafts_select gives, unless somebody holds their locks. */
void drafts_remove_selected(struct pool *pool, const char *state, const char *place,
                            const char *repo, bool (*wanted)(const struct draft *draft));
/* Removes what a killed snapshot or drop left behind. */
void drafts_sweep(struct pool *pool, const char *state, const char *repo);

/* Replaces a small file in one step. Returns -1 with errno set. */
int file_replace(struct pool *pool, const char *path, const buffer *bytes);
/* Adds formatted text to a buffer, a %c of 0 included. */
void buffer_printf(struct pool *pool, buffer *out, const char *format, ...) PRINTF(3, 4);
/* Reads strings that each end with a NUL. Returns -1 with errno set. */
int file_read_strings(struct pool *pool, const char *path, strings *out);
