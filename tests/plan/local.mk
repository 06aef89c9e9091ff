end_to_end_tests += \
	tests/plan/test_filesystem.py \
	tests/plan/test_home.py \
	tests/plan/test_patterns.py \
	tests/plan/test_property.py \
	tests/plan/test_surroundings.py
unit_test_sources += \
	tests/plan/decide.c \
	tests/plan/disk.h \
	tests/plan/layout.c
EXTRA_DIST += \
	tests/plan/model.py \
	tests/plan/paths.c \
	tests/plan/rules.c
