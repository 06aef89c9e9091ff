noinst_LIBRARIES += liblocks.a
liblocks_a_SOURCES = \
	src/locks/bypasses.c \
	src/locks/defaults.c \
	src/locks/locks.h \
	src/locks/other_repos.c \
	src/locks/paths.c \
	src/locks/settings.c
