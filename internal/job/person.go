package job

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

// A Person is who a job belongs to: a login, and one of those who share it.
type Person struct {
	Login string `json:"login"`
	Owner string `json:"owner"`
}

// NewPerson returns the person who works as login. With no owner it is the login itself.
func NewPerson(login, owner string) Person {
	if owner == "" {
		owner = login
	}
	return Person{login, owner}
}

// Slug tells the person from all others on the host, in any kind of name.
func (p Person) Slug() string {
	if p.Owner == p.Login {
		return Slug(p.Login)
	}
	return Slug(p.Login + "-" + p.Owner)
}

var (
	plainName = regexp.MustCompile(`^[a-z0-9]+([_-][a-z0-9]+)*$`)
	notPlain  = regexp.MustCompile(`[^a-z0-9]+`)
)

// Slug returns a form of name that folders, images and Compose projects all
// accept. Different names give different slugs.
func Slug(name string) string {
	const longest = 40
	if plainName.MatchString(name) && len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	readable := notPlain.ReplaceAllString(strings.ToLower(name), "-")
	readable = strings.Trim(readable[:min(len(readable), longest)], "-")
	return strings.TrimPrefix(readable+"-"+hex.EncodeToString(sum[:3]), "-")
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// PlainName joins the parts that are not empty to a name that Docker takes for a container.
func PlainName(parts ...string) string {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
	return strings.TrimLeft(notInNames.ReplaceAllString(strings.Join(parts, "_"), "-"), "_.-")
}
