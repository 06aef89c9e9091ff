Name:           crewrt
Version:        0.3.0
Release:        1%{?dist}
Summary:        Sandbox runtime for coding agents
License:        MIT
URL:            https://example.com/crewrt
Source0:        %{url}/%{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pkgconfig(inih)
BuildRequires:  pkgconfig(jansson) >= 2.13
BuildRequires:  pkgconfig(libcap-ng)
BuildRequires:  pkgconfig(libcares)
BuildRequires:  pkgconfig(libevent_openssl) >= 2.1
BuildRequires:  pkgconfig(libllhttp) >= 8.1
BuildRequires:  pkgconfig(libseccomp) >= 2.5.2
BuildRequires:  pkgconfig(openssl)
# For the tests
BuildRequires:  git-core
BuildRequires:  iproute
BuildRequires:  python3
BuildRequires:  util-linux
Requires:       diffutils
Recommends:     ca-certificates
Suggests:       git-core

%description
crewrt runs a command with its own workspace, package cache and home. The
command sees the system read-only and nothing of other repositories, and
reaches only the hosts that a policy allows.

It needs Linux 5.12 and unprivileged user namespaces, and has no setuid
program or daemon.

%prep
%autosetup

%build
%configure --disable-static-libs --docdir=%{_docdir}/%{name}
%make_build

%install
%make_install
install -d %{buildroot}%{_sysconfdir}/%{name}

%check
%make_build check

%files
%license LICENSE
%doc %{_docdir}/%{name}
%dir %{_sysconfdir}/%{name}
%{_bindir}/*%{name}
%{_libexecdir}/%{name}
%{_datadir}/%{name}
%{_datadir}/bash-completion
%{_datadir}/zsh
%{_mandir}/man?/*%{name}*
%{_prefix}/lib/systemd/system/%{name}@.service

%changelog
* Thu Dec 31 2026 The crewrt maintainers <crewrt@example.com> - 0.3.0-1
- Safer defaults, drafts that merge, one login for every repository, and stock
  containers. See crewrt-changes(7).

* Sat Dec 26 2026 The crewrt maintainers <crewrt@example.com> - 0.2.0-1
- Drafts, private copies of settings, stored keys, and control of running
  sandboxes. See crewrt-changes(7).

* Fri Dec 25 2026 The crewrt maintainers <crewrt@example.com> - 0.1.0-1
- First release.
