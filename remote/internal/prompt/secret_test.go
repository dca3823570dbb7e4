package prompt

import "testing"

func TestOnlyTheOrdinaryPasswordIsReused(t *testing.T) {
	for question, want := range map[string]bool{
		"Password: ":                             true,
		"alice@gpu1's password: ":                true,
		"(alice@gpu1) Password: ":                true,
		"Password for alice@EXAMPLE.ORG: ":       true,
		"LDAP Password: ":                        true,
		"Verification code: ":                    false,
		"One-time password (OATH) for `alice': ": false,
		"Password + OTP: ":                       false,
		"OTP Password: ":                         false,
		"Current password: ":                     false,
		"New password: ":                         false,
		"Enter PIN for 'token': ":                false,
	} {
		if got := IsReusable(question); got != want {
			t.Errorf("%q: reused is %v; want %v", question, got, want)
		}
	}
}
