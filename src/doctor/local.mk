noinst_LIBRARIES += libdoctor.a
libdoctor_a_SOURCES = \
	src/doctor/diagnose.c \
	src/doctor/diagnose.h
