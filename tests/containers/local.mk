EXTRA_DIST += \
	tests/containers/boot \
	tests/containers/in_guest.py
