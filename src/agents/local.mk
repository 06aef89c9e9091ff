noinst_LIBRARIES += libagents.a
libagents_a_SOURCES = \
	src/agents/command_line.c \
	src/agents/command_line.h
