end_to_end_tests += \
	tests/cache/test_cache.py \
	tests/cache/test_cache_daily.py \
	tests/cache/test_cache_evict.py \
	tests/cache/test_cache_format.py \
	tests/cache/test_cache_tools.py \
	tests/cache/test_cache_twins.py \
	tests/cache/test_cache_warm.py
EXTRA_DIST += \
	tests/cache/cachelab.py
