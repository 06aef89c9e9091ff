/* A temporary folder for one test. In what tests write and compare, @ stands for it. */
#pragma once

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

static struct pool pool;
static struct error err;
static const char *top;

static inline const char *replace(const char *text, const char *old, const char *with)
{
    buffer out = {0};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old)) {
        buffer_add(&pool, &out, text, (size_t)(at - text));
        buffer_add(&pool, &out, with, strlen(with));
    }
    return pool_printf(&pool, "%s%s", buffer_text(&out), text);
}

static inline const char *on_disk(const char *text)
{
    return replace(text, "@", top);
}

/* Words of the forms FOLDER/, FILE and LINK=TARGET, parents first. */
static inline void make(const char *tree)
{
    strings words = text_split(&pool, on_disk(tree), ' ');
    vec_each (word, &words) {
        char *target = pool_strdup(&pool, *word);
        const char *path = path_join(&pool, top, strsep(&target, "="));
        if (target)
            cr_assert_eq(symlink(target, path), 0, "%s", path);
        else if (has_suffix(*word, "/"))
            cr_assert_eq(mkdir(path, 0700), 0, "%s", path);
        else
            cr_assert_eq(mknod(path, S_IFREG | 0600, 0), 0, "%s", path);
    }
}

/* As a plain user, since nothing is closed to root. */
static inline void disk_begin(void)
{
    char name[] = "/tmp/crewrt-unit-XXXXXX";
    if (geteuid() == 0)
        (void)!seteuid(65534);
    cr_assert_not_null(mkdtemp(name));
    top = path_real(&pool, pool_strdup(&pool, name));
}

static inline int remove_one(const char *path, const struct stat *st, int type, struct FTW *where)
{
    return remove(path);
}

static inline void disk_end(void)
{
    (void)nftw(top, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    (void)!seteuid(getuid());
    pool_release(&pool);
}
