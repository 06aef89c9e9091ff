noinst_LIBRARIES += libwatch.a
libwatch_a_SOURCES = \
	src/watch/changes.c \
	src/watch/changes.h \
	src/watch/cover.c \
	src/watch/cover.h \
	src/watch/freeze.c \
	src/watch/freeze.h \
	src/watch/renamed.c \
	src/watch/renamed.h \
	src/watch/tripwire.c \
	src/watch/tripwire.h \
	src/watch/watched.c \
	src/watch/watched.h
