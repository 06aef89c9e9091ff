end_to_end_tests += \
	tests/doctor/test_doctor.py
unit_test_sources += \
	tests/doctor/diagnose.c
