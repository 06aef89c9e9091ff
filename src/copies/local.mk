noinst_LIBRARIES += libcopies.a
libcopies_a_SOURCES = \
	src/copies/copies.c \
	src/copies/copies.h \
	src/copies/folder.c \
	src/copies/folder.h \
	src/copies/git_copies.c \
	src/copies/git_copies.h \
	src/copies/git_merge.c \
	src/copies/git_merge.h \
	src/copies/imports.c \
	src/copies/layers.c \
	src/copies/layers.h \
	src/copies/merge.c \
	src/copies/merge.h \
	src/copies/merge_json.c \
	src/copies/merge_lines.c \
	src/copies/renew.c \
	src/copies/renew.h \
	src/copies/rules.c \
	src/copies/version.c \
	src/copies/version.h
