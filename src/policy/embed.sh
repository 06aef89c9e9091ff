#!/bin/sh
# Usage: embed.sh FILE...
# Prints the built-in policies as C. Comments become empty lines, so that line numbers hold.
set -eu

echo '/* Generated from the policy folder by embed.sh. */'
echo '#include "policy/load.h"'
echo 'const struct built_in_policy built_in_policies[] = {'
for file; do
    printf '    {"%s",\n' "${file##*/}"
    sed -e 's/^[#;].*//' -e 's/[\\"?]/\\&/g' -e 's/.*/     "&\\n"/' "$file"
    echo '    },'
done
echo '    {0},'
echo '};'
