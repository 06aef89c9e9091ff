noinst_LIBRARIES += libcache.a
libcache_a_SOURCES = \
	src/cache/alias.c \
	src/cache/base.c \
	src/cache/base.h \
	src/cache/cache.c \
	src/cache/cache.h \
	src/cache/evict.c \
	src/cache/evict.h \
	src/cache/from_host.c \
	src/cache/layers.c \
	src/cache/list.c \
	src/cache/list.h \
	src/cache/scan_cursor.c \
	src/cache/scan_cursor.h \
	src/cache/store.c \
	src/cache/store.h \
	src/cache/values.c \
	src/cache/variables.c
