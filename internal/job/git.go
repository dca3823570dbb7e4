package job

// Git is the state of a project's repository when its files were uploaded.
type Git struct {
	Commit string `json:"commit"`
	Branch string `json:"branch,omitempty"` // "" for a detached HEAD
	// Changed counts the uploaded files that differ from the commit, and are in the patch.
	Changed int `json:"changed"`
	// LeftOut names those that differ and are not in the patch, since they are too large or may hold a secret.
	LeftOut []string `json:"left_out,omitempty"`
	// Incomplete says why more may have differed than these two tell, or is "".
	Incomplete string `json:"incomplete,omitempty"`
}
