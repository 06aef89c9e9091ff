noinst_LIBRARIES += librun.a
librun_a_SOURCES = \
	src/run/init_plan.c \
	src/run/init_process.c \
	src/run/init_process.h \
	src/run/launch.c \
	src/run/launch.h \
	src/run/supervise.c \
	src/run/terminal.c \
	src/run/terminal.h
