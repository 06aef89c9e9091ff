AM_CPPFLAGS = -include config.h -I$(srcdir)/src \
	-DPOLICY_DIR='"$(policydir)"' -DHELPER_DIR='"$(pkglibexecdir)"'
AM_CFLAGS = -std=gnu11 $(WARNING_CFLAGS) $(HARDENING_CFLAGS) $(LAUNCHER_CFLAGS) $(PROXY_CFLAGS)
AM_LDFLAGS = $(HARDENING_LDFLAGS)
ARFLAGS = cr

# Programs

bin_PROGRAMS = crewrt
pkglibexec_PROGRAMS = crewrt-proxy
noinst_PROGRAMS = precompile
noinst_LIBRARIES = libshared.a liblauncher.a libprecompiled.a libproxy.a

libshared_a_SOURCES = \
	src/base/account.c src/base/account.h src/base/caller.c src/base/caller.h src/base/child.c \
	src/base/child.h src/base/clock.h src/base/copy.c src/base/cpus.c src/base/cpus.h \
	src/base/error.c src/base/error.h src/base/fd.c src/base/fd.h src/base/json.c \
	src/base/json.h src/base/landlock.c src/base/landlock.h src/base/outlet.c \
	src/base/outlet.h src/base/path.c src/base/path.h src/base/pool.c src/base/pool.h \
	src/base/report.c src/base/report.h src/base/resolve.c src/base/resolve.h src/base/stamp.c \
	src/base/stamp.h src/base/text.c src/base/text.h src/base/tree.c src/base/tree.h \
	src/net/address.c src/net/address.h src/net/hosts.c src/net/hosts.h src/net/protocol.h \
	src/net/routes.c src/net/routes.h src/net/verdict.c

liblauncher_a_SOURCES = \
	src/policy/agents.c src/policy/agents.h src/policy/credential_values.c \
	src/policy/credential_values.h src/policy/detours.c src/policy/detours.h \
	src/policy/expand.c src/policy/expand.h src/policy/keys.c src/policy/keys.h \
	src/policy/load.c src/policy/load.h src/policy/lock.c src/policy/lock.h \
	src/policy/network.c src/policy/network.h src/policy/parse.c src/policy/parse.h \
	src/policy/pattern.c src/policy/pattern.h src/policy/policy.c src/policy/policy.h \
	src/policy/values.c src/policy/values.h \
	src/git/config.c src/git/config.h src/git/copies.c src/git/copies.h src/git/disarm.c \
	src/git/disarm.h src/git/files.c src/git/files.h src/git/harmless.c src/git/harmless.h \
	src/git/index.c src/git/index.h src/git/items.c src/git/merge.c src/git/merge.h \
	src/git/protect.c src/git/reftable.c src/git/reftable.h src/git/repository.c \
	src/git/repository.h src/git/rules.c src/git/rules.h src/git/scan.c src/git/scan.h \
	src/git/settings.c src/git/signing.c src/git/user.c src/git/warnings.c \
	src/cache/base.c src/cache/base.h src/cache/choose.c src/cache/choose.h src/cache/evict.c \
	src/cache/evict.h src/cache/list.c src/cache/list.h src/cache/scan_cursor.c \
	src/cache/scan_cursor.h src/cache/store.c src/cache/store.h \
	src/state/changes.c src/state/changes.h src/state/expiry.c src/state/expiry.h \
	src/state/folders.c src/state/folders.h src/state/history.c src/state/history.h \
	src/state/homes.c src/state/homes.h src/state/logs.c src/state/logs.h \
	src/state/quarantine.c src/state/quarantine.h src/state/records.c src/state/records.h \
	src/state/repos.c src/state/repos.h src/state/runs.c src/state/runs.h \
	src/state/stored_keys.c src/state/stored_keys.h src/state/writable.c src/state/writable.h \
	src/draft/apply.c src/draft/apply.h src/draft/bytes.c src/draft/bytes.h \
	src/draft/changes.c src/draft/changes.h src/draft/conflicts.c src/draft/conflicts.h \
	src/draft/copy.c src/draft/copy.h src/draft/drop.c src/draft/drop.h src/draft/ignore.c \
	src/draft/ignore.h src/draft/ignore_reader.c src/draft/ignore_reader.h \
	src/draft/manifest.c src/draft/manifest.h src/draft/marks.c src/draft/marks.h \
	src/draft/mounts.c src/draft/mounts.h src/draft/objects.c src/draft/objects.h \
	src/draft/patch.c src/draft/patch.h src/draft/path_set.c src/draft/path_set.h \
	src/draft/snapshot.c src/draft/snapshot.h src/draft/store.c src/draft/store.h \
	src/draft/walk.c src/draft/walk.h src/draft/worker.c src/draft/worker.h \
	src/plan/credential.h src/plan/credential_source.c src/plan/credentials.c \
	src/plan/credentials_inside.c src/plan/defaults.c src/plan/environment.c \
	src/plan/excerpt.c src/plan/expose.c src/plan/files.c src/plan/filter.c src/plan/filter.h \
	src/plan/glob.c src/plan/glob.h src/plan/grant.c src/plan/grant.h src/plan/grant_paths.c \
	src/plan/helper.c src/plan/host_facts.c src/plan/host_facts.h src/plan/layout.c \
	src/plan/layout.h src/plan/links.c src/plan/lock.c src/plan/logins.c src/plan/lookup.c \
	src/plan/matches.c src/plan/matches.h src/plan/mentions.c src/plan/nesting.c \
	src/plan/network.c src/plan/plan.c src/plan/plan.h src/plan/planner.h src/plan/private.c \
	src/plan/programs.c src/plan/rules.c src/plan/run_facts.c src/plan/scrub.c \
	src/plan/scrub.h src/plan/scrub_nested.c src/plan/scrubber.h src/plan/secret.c \
	src/plan/settings.c src/plan/sockets.c src/plan/symlink_check.c src/plan/tools.c \
	src/plan/tools.h src/plan/watched.c \
	src/sandbox/attach.c src/sandbox/attach.h src/sandbox/channel.c src/sandbox/channel.h \
	src/sandbox/command.c src/sandbox/command.h src/sandbox/confine.c src/sandbox/confine.h \
	src/sandbox/freeze.c src/sandbox/freeze.h src/sandbox/guest_order.c \
	src/sandbox/guest_order.h src/sandbox/guests.c src/sandbox/guests.h src/sandbox/init.c \
	src/sandbox/init.h src/sandbox/listeners.c src/sandbox/listeners.h src/sandbox/mirror.c \
	src/sandbox/mirror.h src/sandbox/mountpoint.c src/sandbox/mountpoint.h \
	src/sandbox/mounts.c src/sandbox/mounts.h src/sandbox/notifier.c src/sandbox/notifier.h \
	src/sandbox/plan_wire.c src/sandbox/plan_wire.h src/sandbox/reaper.c src/sandbox/reaper.h \
	src/sandbox/seccomp.c src/sandbox/seccomp.h \
	src/supervise/audit.c src/supervise/audit.h src/supervise/cgroup.c src/supervise/cgroup.h \
	src/supervise/changed.c src/supervise/changed.h src/supervise/control.c \
	src/supervise/control.h src/supervise/copies.c src/supervise/copies.h \
	src/supervise/cover.c src/supervise/cover.h src/supervise/delegation.c \
	src/supervise/delegation.h src/supervise/diagnose.c src/supervise/diagnose.h \
	src/supervise/exec.c src/supervise/exec.h src/supervise/folder_watch.c \
	src/supervise/folder_watch.h src/supervise/grant.c src/supervise/grant.h \
	src/supervise/guard.c src/supervise/guard.h src/supervise/helper.c src/supervise/helper.h \
	src/supervise/housekeeping.c src/supervise/housekeeping.h src/supervise/init_process.c \
	src/supervise/init_process.h src/supervise/key_fetch.c src/supervise/key_fetch.h \
	src/supervise/launch.c src/supervise/launch.h src/supervise/lender.c \
	src/supervise/lender.h src/supervise/listing.c src/supervise/listing.h \
	src/supervise/look.c src/supervise/ports.c src/supervise/ports.h src/supervise/recovery.c \
	src/supervise/recovery.h src/supervise/redirect.c src/supervise/redirect.h \
	src/supervise/relay.c src/supervise/relay.h src/supervise/show.c src/supervise/show.h \
	src/supervise/supervise.c src/supervise/supervise.h src/supervise/terminal.c \
	src/supervise/terminal.h src/supervise/watcher.c src/supervise/watcher.h
liblauncher_a_SOURCES += \
	src/learn/learner.c src/learn/learner.h src/learn/observe.c src/learn/observe.h

precompile_SOURCES = src/precompile/main.c
precompile_LDADD = liblauncher.a libshared.a $(LAUNCHER_LIBS)
nodist_libprecompiled_a_SOURCES = precompiled.c

crewrt_SOURCES = \
	src/cli/cache.c src/cli/caution.c src/cli/caution.h src/cli/check.c src/cli/describe.c \
	src/cli/doctor.c src/cli/draft.c src/cli/draft.h src/cli/draft_find.c \
	src/cli/draft_remote.c src/cli/exec.c src/cli/explain.c src/cli/explain.h src/cli/forget.c \
	src/cli/grant.c src/cli/key.c src/cli/log.c src/cli/main.c src/cli/mistakes.c \
	src/cli/mistakes.h src/cli/options.c src/cli/options.h src/cli/probe.c src/cli/probe.h \
	src/cli/ps.c src/cli/query.c src/cli/run.c src/cli/stop.c src/cli/suggest.c \
	src/cli/suggest.h src/cli/verbs.h
crewrt_LDADD = liblauncher.a libprecompiled.a libshared.a $(LAUNCHER_LINK)

libproxy_a_SOURCES = \
	src/proxy/additions.c src/proxy/additions.h src/proxy/authority.c src/proxy/authority.h \
	src/proxy/config.c src/proxy/config.h src/proxy/confine.c src/proxy/confine.h \
	src/proxy/dial.c src/proxy/dial.h src/proxy/exchange.c src/proxy/exchange.h \
	src/proxy/java_store.c src/proxy/java_store.h src/proxy/journal.c src/proxy/journal.h \
	src/proxy/lent_keys.c src/proxy/lent_keys.h src/proxy/listeners.c src/proxy/listeners.h \
	src/proxy/message.c src/proxy/message.h src/proxy/names.c src/proxy/names.h \
	src/proxy/proxy.h src/proxy/request.c src/proxy/request.h src/proxy/resolver.c \
	src/proxy/resolver.h src/proxy/session.c src/proxy/session.h src/proxy/sockets.c \
	src/proxy/sockets.h src/proxy/tls.c src/proxy/tls.h src/proxy/tunnel.c src/proxy/tunnel.h \
	src/proxy/upstream.c src/proxy/upstream.h

# Each is one line, which includes the system's file of that name.
if LLHTTP_SOURCES
llhttp_sources = llhttp-api.c llhttp-http.c llhttp-llhttp.c
$(llhttp_sources):
	$(AM_V_GEN)echo '#include <$@>' | sed 's/llhttp-//' >$@
endif
nodist_libproxy_a_SOURCES = $(llhttp_sources)

crewrt_proxy_SOURCES = src/proxy/main.c
crewrt_proxy_LDADD = libproxy.a libshared.a $(PROXY_LIBS)

# Under this name, crewrt is git's remote helper for drafts.
all-local:
	$(AM_V_at)ln -sf crewrt git-remote-crewrt

install-exec-hook:
	ln -sf crewrt '$(DESTDIR)$(bindir)/git-remote-crewrt'

uninstall-hook:
	rm -f '$(DESTDIR)$(bindir)/git-remote-crewrt'

# Policies and manuals

built_in_policies = \
	policy/10-base.ini policy/10-watch.ini policy/15-logins.ini policy/20-git.ini \
	policy/20-hosts.ini policy/20-tools.ini policy/20-tools.registries.ini \
	policy/20-tools.toolchains.ini policy/30-caches.ini policy/40-agents.ini \
	policy/40-agents.claude.ini policy/40-agents.codex.ini \
	policy/40-agents.codex-full-access.ini policy/40-agents.codex-restricted.ini \
	policy/40-agents.codex-yolo.ini policy/40-agents.names.ini policy/45-providers.ini \
	policy/50-aider.ini policy/50-amp.ini policy/50-claude.ini policy/50-codex.ini \
	policy/50-copilot.ini policy/50-copilot.provider.ini \
	policy/50-copilot.provider.anthropic.ini policy/50-copilot.provider.azure.ini \
	policy/50-gemini.ini policy/50-goose.ini policy/50-opencode.ini

precompiled.c: $(built_in_policies) precompile$(EXEEXT) Makefile
	$(AM_V_GEN)(cd $(srcdir) && \
		$(EMULATOR) '$(abs_builddir)/precompile$(EXEEXT)' $(built_in_policies)) >$@.tmp
	$(AM_V_at)mv $@.tmp $@

# Copies to read, or to start a replacement from. crewrt itself never opens them.
builtindir = $(docdir)/built-in
dist_builtin_DATA = $(built_in_policies)

examplesdir = $(docdir)/examples
dist_examples_DATA = \
	policy/examples/cargo-registry.ini policy/examples/claude-key.ini \
	policy/examples/codex-key.ini policy/examples/gh.ini policy/examples/git-https.ini \
	policy/examples/gpu.ini policy/examples/locked.ini policy/examples/npm-registry.ini \
	policy/examples/pip-index.ini policy/examples/reviewer.ini policy/examples/runner.ini \
	policy/examples/ssh-agent.ini

dist_man_MANS = \
	man/crewrt-agents.7 man/crewrt-cache.7 man/crewrt-deploy.7 man/crewrt-draft.7 \
	man/crewrt-files.7 man/crewrt-git.7 man/crewrt-keys.7 man/crewrt-network.7 \
	man/crewrt-performance.7 man/crewrt-policy.5 man/crewrt-runs.7 man/crewrt-security.7 \
	man/crewrt-tools.7 man/crewrt.1

CLEANFILES = precompiled.c git-remote-crewrt $(llhttp_sources)
EXTRA_DIST = LICENSE contrib tests/bench tests/e2e tests/fixtures

dist-hook:
	rm -rf $(distdir)/tests/*/__pycache__

include $(srcdir)/contrib/local.mk
include $(srcdir)/tests/local.mk
