# shellcheck shell=sh
# Prints the paths for whose mode sshd may ignore authorized_keys (StrictModes).
find -L "$HOME" "$HOME/.ssh" "$HOME/.ssh/authorized_keys" -maxdepth 0 -perm /022 2>/dev/null | sed 's/^/loose /'
