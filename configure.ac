AC_PREREQ([2.69])
AC_INIT([crewrt], [0.3.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([.build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Werror])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_SILENT_RULES([yes])

AC_PROG_AWK
AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AH_BOTTOM([/* What musl lacks. Every file is compiled with this one, so none needs to know. */
#include <features.h>
#ifndef __GLIBC__
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call) \
    ({ __typeof__(call) result_; while ((result_ = (call)) == -1 && errno == EINTR) {} result_; })
#endif
#ifndef STATX_BASIC_STATS /* before 1.2.5 */
#include <linux/stat.h>
static inline int statx(int dir, const char *path, int flags, unsigned mask, struct statx *out)
{
    return (int)syscall(SYS_statx, dir, path, flags, mask, out);
}
#endif
#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE (1 << 0)
#define RENAME_EXCHANGE (1 << 1)
#define renameat2(...) ((int)syscall(SYS_renameat2, __VA_ARGS__))
#endif
#ifndef STATX_ATTR_MOUNT_ROOT
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif
#endif])
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

# Policies belong in /etc/crewrt whatever the prefix, unless the builder says otherwise.
AS_IF([test "x$sysconfdir" = 'x${prefix}/etc'], [policydir=/etc/crewrt],
      [policydir='${sysconfdir}/crewrt'])
AC_SUBST([policydir])

PKG_CHECK_MODULES([LAUNCHER], [libcap-ng libseccomp >= 2.5.2 inih jansson >= 2.13])
PKG_CHECK_MODULES([PROXY], [libcap-ng libseccomp >= 2.5.2 jansson >= 2.13 openssl libcares
                            libevent_core >= 2.1 libevent_extra libevent_openssl])
# Debian 12 has no llhttp library, only its sources, which are then compiled where they lie.
PKG_CHECK_MODULES([LLHTTP], [libllhttp >= 8.1], [llhttp=library], [llhttp=sources
  AS_IF([test -f /usr/share/llhttp/llhttp.c], [],
        [AC_MSG_ERROR([llhttp is needed (libllhttp-dev, llhttp-devel, or else node-llhttp)])])
  LLHTTP_CFLAGS='-isystem /usr/share/include/llhttp -isystem /usr/share/llhttp' LLHTTP_LIBS=])
AM_CONDITIONAL([LLHTTP_SOURCES], [test "$llhttp" = sources])
PROXY_CFLAGS="$PROXY_CFLAGS $LLHTTP_CFLAGS" PROXY_LIBS="$PROXY_LIBS $LLHTTP_LIBS"
AC_CHECK_HEADER([sys/queue.h], [], [PROXY_CFLAGS="$PROXY_CFLAGS -isystem $srcdir/contrib/compat"])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_CHECK_LIB([resolv], [ns_initparse], [PROXY_LIBS="$PROXY_LIBS -lresolv"])
PKG_CHECK_MODULES([CRITERION], [criterion], [have_criterion=yes], [have_criterion=no])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])

# CREWRT_TRY(VARIABLE, FLAGS): adds each flag that the compiler takes, beside the builder's own,
# without a warning. The builder's flags come later on the command line, and so win.
AC_DEFUN([CREWRT_TRY], [for flag in $2; do
  AC_MSG_CHECKING([whether $CC takes $flag])
  saved_CFLAGS=$CFLAGS
  CFLAGS="-Werror $$1 $flag $CFLAGS"
  AC_LINK_IFELSE([AC_LANG_SOURCE([[#include <stdio.h>
                                   int main(void) { return puts(""); }]])],
                 [AC_MSG_RESULT([yes]); $1="$$1 $flag"], [AC_MSG_RESULT([no])])
  CFLAGS=$saved_CFLAGS
done])

CREWRT_TRY([WARNING_CFLAGS], [-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla \
  -Wstrict-prototypes -Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers])
CREWRT_TRY([HARDENING_CFLAGS], [-fPIE -fstack-protector-strong -fstack-clash-protection \
  -fcf-protection -mbranch-protection=standard])
AS_CASE(["$CFLAGS $CPPFLAGS"], [*_FORTIFY_SOURCE*|*-fsanitize*], [],
        [CREWRT_TRY([HARDENING_CFLAGS], [-D_FORTIFY_SOURCE=2])])
HARDENING_LDFLAGS=$HARDENING_CFLAGS
CREWRT_TRY([HARDENING_LDFLAGS], [-pie -Wl,-z,relro -Wl,-z,now -Wl,-z,noexecstack -Wl,--as-needed])

# Loading a shared library costs every start more than these small ones do work. An archive that is
# missing, or was not compiled for a position-independent program, leaves its library shared.
AC_ARG_ENABLE([static-libs], [AS_HELP_STRING([--disable-static-libs],
              [link crewrt with shared libraries only, as distributions do])])
saved_LIBS=$LIBS saved_LDFLAGS=$LDFLAGS
LDFLAGS="$HARDENING_LDFLAGS $LDFLAGS"
for word in $LAUNCHER_LIBS; do
  AS_CASE([$enable_static_libs:$word], [no:*], [], [*:-lcap-ng|*:-lseccomp|*:-linih|*:-ljansson], [
    archive=-l:lib${word#-l}.a
    AC_MSG_CHECKING([whether $word can be linked statically])
    LIBS="-Wl,--whole-archive $archive -Wl,--no-whole-archive $LAUNCHER_LIBS $saved_LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM], [AC_MSG_RESULT([yes]); word=$archive], [AC_MSG_RESULT([no])])])
  LAUNCHER_LINK="$LAUNCHER_LINK $word"
done
LIBS=$saved_LIBS LDFLAGS=$saved_LDFLAGS
AC_SUBST([LAUNCHER_LINK])

# The build runs a program of its own, which lays out the policies and filters for the target.
AC_ARG_VAR([EMULATOR], [when cross-compiling, the command that runs a program of the target])
AS_IF([test "$cross_compiling" = yes], [
  AC_MSG_CHECKING([whether the target's programs can be run])
  LIBS="-Wl,--no-as-needed $LAUNCHER_LIBS $saved_LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM], [$EMULATOR ./conftest$EXEEXT >&AS_MESSAGE_LOG_FD 2>&1 &&
                                     runs=yes || runs=no], [runs=unlinked])
  LIBS=$saved_LIBS
  AC_MSG_RESULT([$runs])
  AS_CASE([$runs],
    [unlinked], [AC_MSG_ERROR([the target's libraries ($LAUNCHER_LIBS) cannot be linked; install them, and set PKG_CONFIG_LIBDIR to their .pc files])],
    [no], [AC_MSG_ERROR([a cross build must run a program of the target, with its libraries; set EMULATOR to a command that can, such as 'qemu-aarch64 -L SYSROOT'])])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors, as CI does])])
AS_IF([test "x$enable_werror" = xyes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])
AC_SUBST([HARDENING_CFLAGS])
AC_SUBST([HARDENING_LDFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
