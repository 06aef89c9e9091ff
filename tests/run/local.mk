end_to_end_tests += \
	tests/run/test_core.py \
	tests/run/test_load.py \
	tests/run/test_status.py \
	tests/run/test_terminal.py
EXTRA_DIST += \
	tests/run/runlab.py
