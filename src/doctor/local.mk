noinst_LIBRARIES += libdoctor.a
libdoctor_a_SOURCES = \
	src/doctor/checks.c \
	src/doctor/checks.h \
	src/doctor/diagnose.c \
	src/doctor/diagnose.h \
	src/doctor/probe.c \
	src/doctor/probe.h
