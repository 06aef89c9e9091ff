/* Pools and vectors. */
#include <criterion/criterion.h>

#include "base/text.h"

Test(pool, gives_zeroed_aligned_pieces_that_do_not_overlap)
{
    for (int round = 0; round < 2; round++) { /* the second gets used memory */
        AUTO_POOL struct pool pool = {0};
        unsigned char *pieces[1500];
        size_t wrong = 0;
        for (size_t size = 0; size < LENGTH(pieces); size++) {
            pieces[size] = pool_alloc(&pool, size);
            wrong += (uintptr_t)pieces[size] % _Alignof(max_align_t);
            for (size_t i = 0; i < size; i++)
                wrong += pieces[size][i];
            memset(pieces[size], (int)size, size);
        }
        for (size_t size = 0; size < LENGTH(pieces); size++)
            for (size_t i = 0; i < size; i++)
                wrong += pieces[size][i] != size % 256;
        cr_expect_eq(wrong, 0);
    }
}

Test(pool, formats_text_of_any_length)
{
    AUTO_POOL struct pool pool = {0};
    for (int width = 1; width < 600; width++) {
        const char *text = pool_printf(&pool, "%*s", width, "x");
        cr_assert(strlen(text) == (size_t)width && text[width - 1] == 'x', "width %d", width);
    }
}

Test(vector, keeps_its_items_and_a_zeroed_one_after_them)
{
    for (int round = 0; round < 2; round++) {
        AUTO_POOL struct pool pool = {0};
        VEC(size_t) numbers = {0};
        for (size_t n = 1; n <= 1000; n++) {
            vec_push(&pool, &numbers, n);
            cr_assert(numbers.items[n / 2] == n / 2 + 1 && numbers.items[n] == 0, "%zu items", n);
        }
    }
}
