package report

// An SSHConfig is the block that 'ssh-config' prints.
type SSHConfig struct {
	Alias string `json:"alias"` // what ssh calls the job
	Text  string `json:"text"`
}
