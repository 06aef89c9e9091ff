noinst_LIBRARIES += libfiles.a
libfiles_a_SOURCES = \
	src/files/files.c \
	src/files/files.h
