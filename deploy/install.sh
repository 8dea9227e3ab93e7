#!/usr/bin/env bash
# Installs the agent from this checkout as a service, on 64-bit Raspberry Pi OS or Debian 12 or later.
# Run it again to upgrade: the config and the journal stay.
# With --kiosk, this computer's display shows the screen from boot on.
# With --press NAME, once for each of several presses, that one gets a config for crimpwatch-edge@NAME.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
prefix=/opt/crimpwatch
folder=/etc/crimpwatch
state=/var/lib/crimpwatch

fail() {
    echo "install.sh: $1" >&2
    exit 2
}

# A press is known by what follows "edge" in the names of its config and its service: "@NAME", or nothing.
installed=()
for config in "$folder"/edge.toml "$folder"/edge@?*.toml; do
    if [ -e "$config" ]; then
        press=$(basename "$config" .toml)
        installed+=("${press#edge}")
    fi
done
presses=("${installed[@]}")

kiosk=false
while [ $# -gt 0 ]; do
    case "$1" in
    --kiosk) kiosk=true ;;
    --press)
        [[ "${2-}" =~ ^[a-zA-Z0-9][a-zA-Z0-9_-]{0,19}$ ]] ||
            fail "--press takes a name of up to 20 letters, digits, - and _, as in --press left."
        [[ " ${presses[*]} " == *" @$2 "* ]] || presses+=("@$2")
        shift
        ;;
    *) fail "$1 is not an option. Run: sudo deploy/install.sh [--kiosk] [--press NAME]..." ;;
    esac
    shift
done
[ ${#presses[@]} -gt 0 ] || presses=("")
# An upgrade keeps a kiosk, and follows its screen to another port.
if systemctl is-enabled --quiet crimpwatch-kiosk 2>/dev/null; then
    kiosk=true
fi
[ "$(id -u)" = 0 ] || fail "it needs root. Run: sudo deploy/install.sh"
# Not uname: a 32-bit Raspberry Pi OS runs on a 64-bit kernel.
[ "$(getconf LONG_BIT)" = 64 ] || fail "ONNX Runtime needs a 64-bit system. Install 64-bit Raspberry Pi OS."
umask 022

apt-get update -qq
packages=(python3-venv)
if $kiosk; then
    packages+=(cage chromium curl libpam-systemd fonts-noto-cjk)
fi
if apt-cache show python3-lgpio >/dev/null 2>&1; then
    packages+=(python3-lgpio)
else
    echo "install.sh: this system has no python3-lgpio, which the output pins need." >&2
fi
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}"
/usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "crimpwatch needs Python 3.11 or later. Upgrade the system."

id crimpwatch >/dev/null 2>&1 ||
    useradd --system --user-group --home-dir /var/lib/crimpwatch --shell /usr/sbin/nologin crimpwatch
for group in dialout gpio spi; do
    if getent group "$group" >/dev/null; then
        usermod --append --groups "$group" crimpwatch
    fi
done

install_into() {
    # The system's packages are visible for the sake of lgpio.
    /usr/bin/python3 -m venv --system-site-packages "$1"
    "$1/bin/pip" install --quiet "$checkout"
    if command -v daqhats_list_boards >/dev/null; then
        # The HATs' installer leaves out their Python package.
        "$1/bin/pip" install --quiet daqhats
    fi
}

# The address of the screen in the config $2, as the installation in $1 reads it.
screen_address() {
    "$1/bin/python" - "$2" "${#presses[@]}" <<'PYTHON'
import pathlib, socket, sys
from crimpwatch_edge.config import load

config = load(pathlib.Path(sys.argv[1]))
screen = config.screen
if not screen.listen:
    if config.source is None and sys.argv[2] != "1":
        sys.exit()  # Among several, a config with no source is no press.
    sys.exit('The kiosk needs a screen. Set listen = "127.0.0.1:8080" under [screen], with a port for each press.')
host, port = screen.address()
if host in ("0.0.0.0", "::"):
    host = socket.gethostname() if screen.cert_file else "localhost"
host = f"[{host}]" if ":" in host else host
print(f"{'https' if screen.cert_file else 'http'}://{host}:{port}/")
PYTHON
}

for press in "${presses[@]}"; do
    install -d -m 750 -o crimpwatch -g crimpwatch "$state$press"
done

# A release may refuse a config that the last one took. Ask a trial copy, and leave the agent as it is if so.
if [ ${#installed[@]} -gt 0 ]; then
    trial=$(mktemp -d "$prefix.trial.XXXXXX")
    trap 'rm -rf "$trial"' EXIT
    install_into "$trial"
fi
for press in "${installed[@]}"; do
    config=$folder/edge$press.toml
    # In the service's working directory, where a relative path in the source begins.
    env --chdir="$state$press" "$trial/bin/crimpwatch-edge" config --check "$config" ||
        fail "nothing was replaced. Change $config as CHANGELOG.md says, and run this again."
    if $kiosk; then
        screen_address "$trial" "$config" >/dev/null ||
            fail "nothing was replaced. Change $config, and run this again."
    fi
done

install_into "$prefix"
if command -v daqhats_list_boards >/dev/null; then
    # In /tmp, users can share a file only if it belongs to root. It is never written, so it looks stale,
    # but if it were cleared away, an agent that restarts would lock another file than its neighbour.
    printf '%s\n' "f /tmp/.mcc_spi_lockfile 0666 root root" "x /tmp/.mcc_spi_lockfile" >/etc/tmpfiles.d/crimpwatch.conf
    systemd-tmpfiles --create /etc/tmpfiles.d/crimpwatch.conf
fi
ln -sf "$prefix/bin/crimpwatch-edge" /usr/local/bin/crimpwatch-edge

install -d -m 750 -g crimpwatch "$folder"
port=8080
for press in "${presses[@]}"; do
    config=$folder/edge$press.toml
    [ ! -e "$config" ] || continue
    defaults=$("$prefix/bin/crimpwatch-edge" config)
    if $kiosk; then
        while grep -qsE "^[^#]*listen *=.*\b$port\b" "$folder"/edge*.toml; do
            port=$((port + 1))
        done
        defaults=$(sed "/^\[screen\]/,/^#listen =$/s/^#listen =$/listen = \"127.0.0.1:$port\"/" <<<"$defaults")
    fi
    install -m 640 -g crimpwatch /dev/null "$config"
    echo "$defaults" >"$config"
done

install -m 644 "$checkout"/deploy/crimpwatch-edge{,@}.service /etc/systemd/system/
install -D -m 644 -t /etc/systemd/system/crimpwatch-edge@.service.d "$checkout/deploy/crimpwatch-edge@.service.d/instance.conf"
if $kiosk; then
    id crimpwatch-kiosk >/dev/null 2>&1 ||
        useradd --system --user-group --create-home --home-dir /var/lib/crimpwatch-kiosk \
            --shell /usr/sbin/nologin crimpwatch-kiosk
    addresses=()
    for press in "${presses[@]}"; do
        address=$(screen_address "$prefix" "$folder/edge$press.toml")
        addresses+=(${address:+"$address"})
    done
    echo "SCREEN=${addresses[*]}" >"$folder/kiosk.env"
    install -m 755 "$checkout/deploy/kiosk.sh" "$prefix/bin/crimpwatch-kiosk"
    install -m 644 "$checkout/deploy/crimpwatch-kiosk.service" /etc/systemd/system/
    systemctl enable crimpwatch-kiosk
fi
if [ -d /run/systemd/system ]; then # not while a card's image is being built
    systemctl daemon-reload
    systemctl try-restart "${presses[@]/#/crimpwatch-edge}"
    if $kiosk; then
        systemctl try-restart --no-block crimpwatch-kiosk # An open page is the old release's.
    fi
fi

echo "Installed."
for press in "${presses[@]}"; do
    config=$folder/edge$press.toml
    where=${press:+--press ${press#@}}
    echo "Set the source in $config, then run:"
    echo "  sudo -u crimpwatch crimpwatch-edge doctor ${where:---config $config --state $state}"
    echo "  sudo systemctl enable --now crimpwatch-edge$press"
done
if $kiosk; then
    echo "From the next boot on, the display shows ${addresses[*]}."
fi
