package placement

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

// replacedHost has a card for each letter: f is free, o the old container's, b bob's, s both of theirs, ? unknown and x unusable.
func replacedHost(cards string) Host {
	old := gpuprobe.Holder{Kind: gpuprobe.Container, Name: "tf", User: "ann"}
	bob := gpuprobe.Holder{Kind: gpuprobe.Process, Name: "python", User: "bob"}
	kinds := map[rune]gpuprobe.GPU{
		'f': {State: gpuprobe.Free},
		'o': {State: gpuprobe.Busy, Holders: []gpuprobe.Holder{old}, Tenants: []string{"old"}},
		'b': {State: gpuprobe.Busy, Holders: []gpuprobe.Holder{bob}, Tenants: []string{""}},
		's': {State: gpuprobe.Busy, Holders: []gpuprobe.Holder{old, bob}, Tenants: []string{"old", ""}},
		'?': {State: gpuprobe.Unknown, Reason: "no answer"},
		'x': {State: gpuprobe.Unusable},
	}
	snapshot := gpuprobe.Snapshot{Names: []string{"tf"}}
	for i, letter := range cards {
		gpu := kinds[letter]
		gpu.Index, gpu.UUID = i, fmt.Sprint("u", i)
		snapshot.GPUs = append(snapshot.GPUs, gpu)
	}
	return Host{Snapshot: snapshot}
}

func TestAReplacementsCards(t *testing.T) {
	plain := job.Replace{Predecessor: "old"}
	all := job.Replace{Predecessor: "old", AllCards: true}
	share := job.Replace{Predecessor: "old", Share: true}
	for _, c := range []struct {
		name, cards string
		needs       job.Needs
		replace     job.Replace
		want        string // its cards, the predecessor's, and whether those are all; or part of the error
	}{
		{"the predecessor's go first", "ffoo", job.Needs{GPUs: 2}, plain, "[2 3] [u2 u3] false"},
		{"free ones where those do not suffice", "bffo", job.Needs{GPUs: 3}, plain, "[1 2 3] [u3] false"},
		{"a move keeps the old cards claimed", "ooff", job.Needs{GPUs: 1, Indexes: []int{3}}, plain, "[3] [u0 u1] false"},
		{"a hold asks for none", "sof", job.Needs{}, plain, "[] [u0 u1] false"},
		{"all", "of", job.Needs{}, all, "[0 1] [u0] true"},
		{"all that may be used", "oxf", job.Needs{}, all, "[0 2] [u0] false"},
		{"all of those named must be there", "fx", job.Needs{Indexes: []int{0, 1}}, all, "2 asked for, and 1 here"},
		{"all of none", "", job.Needs{}, all, "1 asked for, and 0 here"},
		{"all are not free", "fb", job.Needs{}, all, "card 1 is busy: held by python of bob"},
		{"a card that the predecessor shares is not free", "s", job.Needs{GPUs: 1}, plain, "busy: held by python of bob"},
		{"another rollout's", "o", job.Needs{GPUs: 1}, job.Replace{}, "another rollout of that name has it"},
		{"sharing takes free cards first", "bsf", job.Needs{GPUs: 1}, share, "[2] [u1] false"},
		{"and then the predecessor's", "bsf", job.Needs{GPUs: 2}, share, "[1 2] [u1] false"},
		{"an unknown card is never shared", "?b", job.Needs{GPUs: 2}, share, "card 0 is unknown: no answer"},
	} {
		spec := job.Spec{Name: "tf", Person: job.NewPerson("ann", ""), Needs: c.needs, Replace: &c.replace}
		plan := Place([]Host{replacedHost(c.cards)}, spec, Policy{PerHost: 1})[0]
		got := fmt.Sprint(plan.Err)
		for _, a := range plan.Assignments {
			got = fmt.Sprint(a.GPUs, a.Inherited, a.AllGPUs)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
