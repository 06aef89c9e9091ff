unit_test_sources += \
	tests/base/await.c \
	tests/base/pool.c \
	tests/base/text.c
