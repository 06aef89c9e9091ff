/* For a C library without sys/queue.h, such as musl: the part of it that the helper uses.
 * `back` points to whatever points to the item, and `end` to the pointer that ends the queue. */
#pragma once

#include <stddef.h>

#define LIST_HEAD(name, type) \
    struct name {             \
        struct type *first;   \
    }
#define LIST_ENTRY(type)           \
    struct {                       \
        struct type *next, **back; \
    }
#define LIST_FIRST(list) ((list)->first)
#define LIST_EMPTY(list) (!(list)->first)
#define LIST_NEXT(item, link) ((item)->link.next)

#define LIST_INSERT_HEAD(list, item, link)                 \
    do {                                                   \
        (item)->link.next = (list)->first;                 \
        (item)->link.back = &(list)->first;                \
        if ((list)->first)                                 \
            (list)->first->link.back = &(item)->link.next; \
        (list)->first = (item);                            \
    } while (0)

#define LIST_REMOVE(item, link)                               \
    do {                                                      \
        *(item)->link.back = (item)->link.next;               \
        if ((item)->link.next)                                \
            (item)->link.next->link.back = (item)->link.back; \
    } while (0)

#define TAILQ_HEAD(name, type)     \
    struct name {                  \
        struct type *first, **end; \
    }
#define TAILQ_ENTRY LIST_ENTRY
#define TAILQ_FIRST LIST_FIRST
#define TAILQ_NEXT LIST_NEXT
#define TAILQ_HEAD_INITIALIZER(queue) \
    {                                 \
        NULL, &(queue).first          \
    }

#define TAILQ_INSERT_TAIL(queue, item, link) \
    do {                                     \
        (item)->link.next = NULL;            \
        (item)->link.back = (queue)->end;    \
        *(queue)->end = (item);              \
        (queue)->end = &(item)->link.next;   \
    } while (0)

#define TAILQ_REMOVE(queue, item, link)       \
    do {                                      \
        if (!(item)->link.next)               \
            (queue)->end = (item)->link.back; \
        LIST_REMOVE(item, link);              \
    } while (0)
