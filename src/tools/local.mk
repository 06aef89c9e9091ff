noinst_LIBRARIES += libtools.a
libtools_a_SOURCES = \
	src/tools/commands.c \
	src/tools/expose.c \
	src/tools/gateways.c \
	src/tools/installed.c \
	src/tools/links.c \
	src/tools/markdown.c \
	src/tools/mentions.c \
	src/tools/named.c \
	src/tools/names.c \
	src/tools/names.h \
	src/tools/nesting.c \
	src/tools/programs.c \
	src/tools/settings.c \
	src/tools/tools.c \
	src/tools/tools.h \
	src/tools/typed.c \
	src/tools/values.c
