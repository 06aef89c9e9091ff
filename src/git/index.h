/* Git's binary files, the index and reftables, which may be hostile. */
#pragma once

#include "git/files.h"

struct git_index_entry {
    const char *path; /* from the top of the work tree; it lasts only for the visit */
    bool is_gitlink;
    bool is_compared; /* with the work tree, so neither assume-unchanged nor skip-worktree */
};

struct git_index_walk {
    void (*visit)(const struct git_index_entry *entry, void *context);
    void *context;
    size_t hash_size;

    /* What a split index says of its shared part, which is to be parsed next. */
    const char *shared;
    VEC(struct git_index_entry) replacements;
    VEC(size_t) replaced; /* their places in the shared part */
};

/* Visits the entries of one file. False if it is damaged, or is not as git writes it. */
bool git_index_parse(struct pool *pool, const unsigned char *bytes, size_t length,
                     struct git_index_walk *walk);

/* Memos cache answers about large indexes, by stamp, in a folder that no command can write. */
struct git_index_memos {
    struct pool *pool;
    const char *folder;
    strings unsaved; /* names and texts in turn */
};

struct git_index_query {
    struct git_reader *reader;
    const char *dir, *common;
    bool (*is_wanted)(const struct git_index_entry *entry, void *context);
    void *context;
    struct git_index_memos *memos; /* or NULL */
    const char *name;              /* of the question, for a memo */
    bool must_read;                /* a memo is made, but none is relied on */

    strings found;
    bool is_damaged, is_split;
};

/* Finds the paths of the entries that are wanted, in an index that is split or not. A missing one
 * is empty, and one of over 1 GiB counts as damaged. */
void git_index_select(struct git_index_query *query);
/* Planning changes nothing, so new memos wait for this. */
void git_index_save_memos(struct git_index_memos *memos);

/* Reads a varint, as the index and reftables encode it. SIZE_MAX if there is none. */
size_t git_varint(const unsigned char *bytes, size_t length, size_t *at);
/* An object's ID as git prints it. */
const char *git_hexadecimal(struct pool *pool, const unsigned char *bytes, size_t length);

/* reftable.c. What HEAD holds in one table: a branch's name, or a commit's ID. It is "" if the
 * table does not have HEAD, and NULL if that cannot be told. */
const char *reftable_parse_head(struct pool *pool, const unsigned char *bytes, size_t length);
/* The same for the main work tree of a git folder, from the newest table that has it. */
const char *reftable_read_head(struct git_reader *reader, const char *common);
