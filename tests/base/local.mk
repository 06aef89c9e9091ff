unit_test_sources += \
	tests/base/pool.c \
	tests/base/text.c
