end_to_end_tests += \
	tests/lab/test_lab.py
unit_test_sources += \
	tests/lab/leaks.c
EXTRA_DIST += \
	tests/lab/lab.py \
	tests/lab/pages.py \
	tests/lab/run \
	tests/lab/terminal.py \
	tests/lab/world.py
