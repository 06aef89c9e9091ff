# The long forms of the tests. `make check` runs the short ones, and replays the fuzzers' corpora.
#
#     make fuzz              each libFuzzer target for FUZZ_SECONDS, under ASan and UBSan; needs clang

EXTRA_DIST += tests/fuzz/run \
	tests/fuzz/expand.corpus tests/fuzz/git.corpus tests/fuzz/host.corpus tests/fuzz/id.corpus \
	tests/fuzz/policy.corpus

# Replaying

replays = \
	tests/replay-expand tests/replay-git tests/replay-host tests/replay-id tests/replay-policy
TESTS += $(replays)
check_PROGRAMS += $(replays)

check_LIBRARIES = tests/libreplay.a
tests_libreplay_a_SOURCES = tests/fuzz/replay.c tests/fuzz/fuzz.h
tests_libreplay_a_CPPFLAGS = $(AM_CPPFLAGS) -DCORPUS_DIR='"$(abs_srcdir)/tests/fuzz"'
replay_libraries = tests/libreplay.a liblauncher.a libshared.a $(LAUNCHER_LIBS)

tests_replay_expand_SOURCES = tests/fuzz/expand.c
tests_replay_expand_LDADD = $(replay_libraries)
tests_replay_git_SOURCES = tests/fuzz/git.c
tests_replay_git_LDADD = $(replay_libraries)
tests_replay_host_SOURCES = tests/fuzz/host.c
tests_replay_host_LDADD = $(replay_libraries)
tests_replay_id_SOURCES = tests/fuzz/id.c
tests_replay_id_LDADD = $(replay_libraries)
tests_replay_policy_SOURCES = tests/fuzz/policy.c
tests_replay_policy_LDADD = $(replay_libraries)

# Fuzzing

FUZZ_CC = clang
FUZZ_SECONDS = 600
fuzz_compile = $(FUZZ_CC) -std=gnu11 -g -O1 -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all -include $(abs_builddir)/config.h -I$(abs_srcdir)/src \
	-DPOLICY_DIR='""' $(LAUNCHER_CFLAGS)
fuzz_runs = fuzz-expand fuzz-git fuzz-host fuzz-id fuzz-policy

.fuzz/parsers.a: $(libshared_a_SOURCES) $(liblauncher_a_SOURCES) config.h
	$(AM_V_GEN)$(MKDIR_P) .fuzz && cd .fuzz && rm -f *.o *.a && src='$(abs_srcdir)/src' && \
	$(fuzz_compile) -c "$$src"/base/*.c "$$src"/net/*.c "$$src"/policy/*.c \
		"$$src/plan/gitconfig.c" && \
	$(AR) $(ARFLAGS) parsers.a *.o

fuzz: $(fuzz_runs)
$(fuzz_runs): .fuzz/parsers.a
	$(AM_V_GEN)name=`echo $@ | sed 's/fuzz-//'` && \
	$(fuzz_compile) -o .fuzz/$$name $(srcdir)/tests/fuzz/$$name.c .fuzz/parsers.a $(LAUNCHER_LIBS) && \
	$(srcdir)/tests/fuzz/run .fuzz/$$name $(FUZZ_SECONDS)

clean-local:
	rm -rf .fuzz

.PHONY: fuzz $(fuzz_runs)
