end_to_end_tests += \
	tests/scrub/test_scrub_twins.py \
	tests/scrub/test_scrubbed.py
unit_test_sources += \
	tests/scrub/built_in.h \
	tests/scrub/formats.c
