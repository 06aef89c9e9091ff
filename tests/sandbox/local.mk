end_to_end_tests += \
	tests/sandbox/test_faults.py \
	tests/sandbox/test_host_proc.py \
	tests/sandbox/test_precompiled.py \
	tests/sandbox/test_process.py \
	tests/sandbox/test_socketcall.py
EXTRA_DIST += \
	tests/sandbox/calls.c \
	tests/sandbox/socketcall.c
