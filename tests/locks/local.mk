end_to_end_tests += \
	tests/locks/test_lock_environment.py \
	tests/locks/test_lock_examples.py \
	tests/locks/test_lock_keys.py \
	tests/locks/test_lock_layers.py \
	tests/locks/test_lock_workspace.py
EXTRA_DIST += \
	tests/locks/locklab.py
