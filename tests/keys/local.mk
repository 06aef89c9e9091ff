end_to_end_tests += \
	tests/keys/test_credentials.py \
	tests/keys/test_keys.py \
	tests/keys/test_keys_sources.py \
	tests/keys/test_keys_tools.py \
	tests/keys/test_login.py
EXTRA_DIST += \
	tests/keys/keylab.py
