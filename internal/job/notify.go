package job

// A Secret is text that fmt does not print.
type Secret string

// String implements fmt.Stringer.
func (Secret) String() string { return "(secret)" }

// GoString implements fmt.GoStringer.
func (s Secret) GoString() string { return s.String() }

// Notify says how a host tells that a job or a batch has ended. The zero value tells nobody.
// It travels beside a Spec and not in it, so that no record can hold it.
type Notify struct {
	URL Secret `toml:"url" json:"url,omitempty"`
	// Command is shell text, which may well have a token in it.
	Command Secret `toml:"command" json:"command,omitempty"`
	// Host is what the client calls the host.
	Host string `toml:"-" json:"host,omitempty"`
}

// IsZero reports whether nobody is to be told.
func (n Notify) IsZero() bool { return n.URL == "" && n.Command == "" }

// From returns n for the host of that name.
func (n Notify) From(host string) Notify {
	n.Host = host
	return n
}

// MakesNews is false for a hold and for a person's shell, whose ends nobody waits to hear of.
func (s Spec) MakesNews() bool { return !s.IsHold && (s.Terminal == nil || !s.Terminal.IsShell) }

// A Tally counts the tasks of a batch by how they have ended.
type Tally struct {
	Done    int `json:"done"`
	Failed  int `json:"failed"`
	Stopped int `json:"stopped"`
}

// Count adds a task, unless it has not ended.
func (t *Tally) Count(state State) {
	switch state {
	case Done:
		t.Done++
	case Failed:
		t.Failed++
	case Stopped:
		t.Stopped++
	}
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(other Tally) Tally {
	return Tally{Done: t.Done + other.Done, Failed: t.Failed + other.Failed, Stopped: t.Stopped + other.Stopped}
}

// Total returns how many tasks have ended.
func (t Tally) Total() int { return t.Done + t.Failed + t.Stopped }

// BatchNews is what a host needs to tell of a batch's end.
type BatchNews struct {
	// ID is the same on all hosts that one client has told.
	ID      string `json:"id"`
	To      Notify `json:"to"`
	Name    string `json:"name"`
	Project string `json:"project"`
	// Ended counts the tasks that the client has seen end, and Open has the others by their keys.
	// An end counts only if the number of its assignment or submission is at least that in Open.
	Ended Tally          `json:"ended"`
	Open  map[string]int `json:"open,omitempty"`
}
