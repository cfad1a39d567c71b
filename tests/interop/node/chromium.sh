#!/bin/sh
# Runs $CHROMIUM without the address bar's popups, which it would load for every window at more cost than the
# page. They are added to Playwright's --disable-features, since a second such option would replace the first.
for argument; do
    shift
    case $argument in --disable-features=*) argument=$argument,WebUIOmniboxPopup,WebUIOmniboxAimPopup ;; esac
    set -- "$@" "$argument"
done
exec "$CHROMIUM" "$@"
