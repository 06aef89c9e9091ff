end_to_end_tests += \
	tests/run/test_core.py \
	tests/run/test_load.py \
	tests/run/test_status.py \
	tests/run/test_terminal.py
unit_test_sources += \
	tests/run/diagnose.c
EXTRA_DIST += \
	tests/run/runlab.py
