unit_test_sources += \
	tests/doctor/diagnose.c
