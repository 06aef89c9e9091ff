noinst_LIBRARIES += liblearn.a
liblearn_a_SOURCES = \
	src/learn/caution.c \
	src/learn/learner.c \
	src/learn/observe.c \
	src/learn/observe.h \
	src/learn/suggest.c \
	src/learn/suggest.h
