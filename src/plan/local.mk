noinst_LIBRARIES += libplan.a
libplan_a_SOURCES = \
	src/plan/defaults.c \
	src/plan/environment.c \
	src/plan/glob.c \
	src/plan/glob.h \
	src/plan/grants.c \
	src/plan/homes.c \
	src/plan/homes.h \
	src/plan/host_facts.c \
	src/plan/host_facts.h \
	src/plan/layout.c \
	src/plan/layout.h \
	src/plan/lookup.c \
	src/plan/matches.c \
	src/plan/matches.h \
	src/plan/plan.c \
	src/plan/plan.h \
	src/plan/planner.h \
	src/plan/process.c \
	src/plan/rules.c \
	src/plan/surroundings.c \
	src/plan/writable.c \
	src/plan/writable.h
