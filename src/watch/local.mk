liblauncher_a_SOURCES +=
