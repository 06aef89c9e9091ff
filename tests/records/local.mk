end_to_end_tests += \
	tests/records/test_audit.py \
	tests/records/test_runs.py
