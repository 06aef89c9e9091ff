# What is installed beside the programs, and the packages. The folders can be set on make's
# command line.

apparmordir = $(pkgdatadir)/apparmor
bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
systemdunitdir = $(prefix)/lib/systemd/system

# Not into /etc/apparmor.d, where it would make a parser before 4.0 fail at boot.
apparmor_DATA = contrib/apparmor/crewrt
bashcompletion_DATA = contrib/completion/crewrt
zshcompletion_DATA = contrib/completion/_crewrt
pkgdata_DATA = contrib/containers/pod.yaml contrib/containers/seccomp.json
examples_SCRIPTS = contrib/runner

# Written as it is installed, when the final bindir is known.
installed_unit = $(DESTDIR)$(systemdunitdir)/crewrt@.service
# It only leads to crewrt-draft(7).
helper_manual = $(DESTDIR)$(mandir)/man1/git-remote-crewrt.1

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(systemdunitdir)' '$(DESTDIR)$(mandir)/man1'
	sed 's|/usr/bin/crewrt|$(bindir)/crewrt|' $(srcdir)/contrib/systemd/crewrt@.service \
		>'$(installed_unit)'
	echo '.so man7/crewrt-draft.7' >'$(helper_manual)'
	chmod 644 '$(installed_unit)' '$(helper_manual)'

uninstall-local:
	rm -f '$(installed_unit)' '$(helper_manual)'

# The manual's commands for containers and AppArmor, in a guest. It needs root.
check-containers: all
	$(srcdir)/tests/containers/boot tests/containers/in_guest.py

# Each builds from the tarball, in a folder of its own under packages/.

.PHONY: check-containers deb rpm arch

deb: dist
	rm -rf packages/$@ && $(MKDIR_P) packages/$@
	cp $(distdir).tar.gz packages/$@/$(PACKAGE)_$(VERSION).orig.tar.gz
	tar -xzf $(distdir).tar.gz -C packages/$@
	cd packages/$@/$(distdir) && cp -R contrib/debian . && \
		$(afresh) dpkg-buildpackage --no-sign $(DEB_FLAGS)

rpm: dist
	rm -rf packages/$@
	$(afresh) rpmbuild --define "_topdir $$PWD/packages/$@" $(RPM_FLAGS) -ta $(distdir).tar.gz

arch: dist
	rm -rf packages/$@ && $(MKDIR_P) packages/$@
	cp $(distdir).tar.gz $(srcdir)/contrib/arch/PKGBUILD packages/$@
	cd packages/$@ && $(afresh) makepkg $(ARCH_FLAGS)

# The package's own make is not to inherit this one's options.
afresh = env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL

distclean-local:
	rm -rf packages .containers
