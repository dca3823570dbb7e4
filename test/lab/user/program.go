//go:build linux

package user

// WithProgram returns the same person with another program in fleet's place, such as ssh.
func (u *User) WithProgram(program string) *User {
	other := *u
	other.program = program
	return &other
}
