liblauncher_a_SOURCES += \
	src/cache/base.c \
	src/cache/base.h \
	src/cache/choose.c \
	src/cache/choose.h \
	src/cache/evict.c \
	src/cache/evict.h \
	src/cache/list.c \
	src/cache/list.h \
	src/cache/scan_cursor.c \
	src/cache/scan_cursor.h \
	src/cache/store.c \
	src/cache/store.h
