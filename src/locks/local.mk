noinst_LIBRARIES += liblocks.a
liblocks_a_SOURCES = \
	src/locks/detours.c \
	src/locks/detours.h \
	src/locks/locks.h \
	src/locks/paths.c \
	src/locks/settings.c
