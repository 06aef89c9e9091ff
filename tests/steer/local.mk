end_to_end_tests += \
	tests/steer/test_exec.py \
	tests/steer/test_grant.py \
	tests/steer/test_shim.py
