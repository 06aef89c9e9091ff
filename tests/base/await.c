/* One turn of the event loop. */
#include <criterion/criterion.h>
#include <unistd.h>

#include "base/await.h"
#include "base/clock.h"

static void count(void *calls)
{
    ++*(int *)calls;
}

static int pipe_with(const char *text)
{
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    cr_assert_geq(write(ends[1], text, *text ? 1 : 0), 0);
    return ends[0];
}

static void turn(struct awaited first, struct awaited second)
{
    struct awaited both[] = {first, second};
    cr_assert_eq(await_once(&(awaited_list){both, 2}), 0);
}

Test(await, it_calls_what_is_ready_or_due)
{
    int full = pipe_with("x"), empty = pipe_with(""), calls = 0, idle_calls = 0;
    long long soon = now_ms() + 1;
    turn((struct awaited){&empty, NULL, count, &idle_calls},
         (struct awaited){&full, NULL, count, &calls});
    while (soon)
        turn((struct awaited){&full, NULL, count, &idle_calls, .only_hangup = true},
             (struct awaited){NULL, &soon, count, &calls});
    cr_expect(calls == 2 && idle_calls == 0);
}

static void replace_with_an_empty_one(void *fd)
{
    cr_assert_geq(dup2(pipe_with(""), *(int *)fd), 0);
}

Test(await, a_new_descriptor_under_an_old_number_is_not_taken_for_ready)
{
    int first = pipe_with("x"), second = pipe_with("x"), calls = 0;
    turn((struct awaited){&first, NULL, replace_with_an_empty_one, &second},
         (struct awaited){&second, NULL, count, &calls});
    cr_expect_eq(calls, 0);
}
