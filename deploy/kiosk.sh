#!/bin/sh
# Opens the first of the given screens that answers, or the browser would open on an error.
# Once loaded, a page reconnects by itself, and shows the other presses too.
while true; do
    for screen in "$@"; do
        # A frozen agent takes the call, and never answers.
        if curl --silent --fail --insecure --noproxy '*' --max-time 3 --output /dev/null "$screen"; then
            exec chromium --ozone-platform=wayland --kiosk --no-first-run --noerrdialogs \
                --hide-crash-restore-bubble --password-store=basic "$screen"
        fi
    done
    sleep 1
done
