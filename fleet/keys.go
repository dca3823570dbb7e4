package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/keymgmt"
)

// A KeyReport is the outcome of a command on fleet's own keys.
type KeyReport = keymgmt.Report

// SetupOptions steer SetupKeys.
type SetupOptions = keymgmt.SetupOptions

// RotateOptions steer RotateKeys.
type RotateOptions = keymgmt.RotateOptions

// RevokeOptions steer RevokeKeys.
type RevokeOptions = keymgmt.RevokeOptions

// MeshOptions steer Mesh.
type MeshOptions = keymgmt.MeshOptions

// Meshed tells what Mesh did on a host.
type Meshed = keymgmt.Meshed

// SetupKeys makes fleet's keypair if there is none, registers it on every host
// by whatever login works, and proves it by logging in with that key alone.
func (f *Fleet) SetupKeys(ctx context.Context, options SetupOptions) (KeyReport, error) {
	return keymgmt.Setup(ctx, f.pool, options)
}

// KeyStatus tells on which hosts fleet's keys log in. It changes nothing.
func (f *Fleet) KeyStatus(ctx context.Context) (KeyReport, error) { return keymgmt.Status(ctx, f.pool) }

// RotateKeys replaces fleet's keypair on every host that has it, also on those
// that are not of f. No host loses the old key before the new one has logged in
// on all. If it returns an error, calling it again goes on with the same rotation.
func (f *Fleet) RotateKeys(ctx context.Context, options RotateOptions) (KeyReport, error) {
	return keymgmt.Rotate(ctx, f.pool, options)
}

// RevokeKeys takes fleet's keys off the hosts, each through a login that does
// not depend on them. The keypair stays on this machine.
func (f *Fleet) RevokeKeys(ctx context.Context, options RevokeOptions) (KeyReport, error) {
	return keymgmt.Revoke(ctx, f.pool, options)
}

// Mesh lets each host log in to every other, and to itself, with plain ssh.
// Each makes a keypair of its own, and only public keys travel.
func (f *Fleet) Mesh(ctx context.Context, options MeshOptions) ([]Result[Meshed], error) {
	return keymgmt.Mesh(ctx, f.pool, options)
}
