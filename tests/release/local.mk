end_to_end_tests += \
	tests/release/test_contrib.py \
	tests/release/test_examples.py \
	tests/release/test_manual_examples.py \
	tests/release/test_manual_quotations.py \
	tests/release/test_release.py \
	tests/release/test_runner.py
EXTRA_DIST += \
	tests/release/release_live.py \
	tests/release/release_stored.py \
	tests/release/releaselab.py
