package sshconfig

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"time"
)

var useKeychainLine = regexp.MustCompile(`(?im)^[ \t]*UseKeychain[ \t=]+"?(yes|true)\b`)

// mayUseKeychain reports whether ssh may find a key's passphrase in macOS's keychain. Only Apple's ssh has that option,
// and its -G cannot be relied on to print it. So a line for any host counts: at worst, ssh asks for the passphrase.
func (r *Resolver) mayUseKeychain(configFiles []string) bool {
	asksForIt := slices.ContainsFunc(configFiles, func(file string) bool {
		// A pipe, as from -F <(...), has been read already.
		if state, err := os.Stat(file); err != nil || !state.Mode().IsRegular() {
			return false
		}
		text, _ := os.ReadFile(file)
		return useKeychainLine.Match(text)
	})
	return asksForIt && r.knowsKeychain()
}

// askAboutKeychain tells Apple's ssh from one that passes over the line under IgnoreUnknown.
func (r *Resolver) askAboutKeychain() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return exec.CommandContext(ctx, r.Program, "-G", "-F", os.DevNull, "-o", "UseKeychain=yes", "localhost").Run() == nil
}
