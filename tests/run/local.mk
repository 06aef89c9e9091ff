end_to_end_tests += \
	tests/run/test_audit.py \
	tests/run/test_exec.py \
	tests/run/test_forget.py \
	tests/run/test_grant.py \
	tests/run/test_limits.py \
	tests/run/test_load.py \
	tests/run/test_runs.py \
	tests/run/test_status.py \
	tests/run/test_terminal.py
unit_test_sources += \
	tests/run/diagnose.c
EXTRA_DIST += \
	tests/run/limits_in_guest.py \
	tests/run/runlab.py
