package hostrules

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
)

const sample = `# for all
max_gpus_per_user = 4
max_time = "2d" # then it is stopped
allow_gpus = [
  0, # the rest drive the screens
  2,
]
drain = 'new "driver"'
shared_dir = "/srv/fleet"
`

func TestTheFileAsPeopleSaveIt(t *testing.T) {
	want := Rules{MaxGPUsPerUser: 4, MaxTime: 48 * time.Hour, AllowGPUs: []int{0, 2}, Drain: `new "driver"`, SharedDir: "/srv/fleet"}
	for name, text := range map[string]string{
		"plain":           sample,
		"Windows":         "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"old Mac":         strings.ReplaceAll(sample, "\n", "\r"),
		"mixed line ends": strings.Replace(sample, "\n", "\r", 1),
		"no last newline": strings.TrimSpace(sample),
		"tabs and spaces": "\n\n" + strings.ReplaceAll(strings.ReplaceAll(sample, "\n", " \n\t"), " = ", "\t="),
	} {
		if got := Parse(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	if got := Parse("later = 1\ndrain = \"\""); got.Closed() != "" || fmt.Sprint(got.UnknownKeys) != "[later]" {
		t.Errorf("an unknown key and an empty drain: %+v", got)
	}
}

func TestAFileThatCannotBeReadClosesTheHost(t *testing.T) {
	for text, want := range map[string]string{
		"\ndrain = true":                   "line 2: drain: give the reason in quotes",
		"drain = “new driver”":             "line 1: write the value as a number, as text in straight quotes",
		"drain =\u00a0'x'":                 "no-break space",
		"\u00a0drain = 'x'":                "no-break space",
		"drain\u200b = 'x'":                "invisible character (U+200B)",
		"allow_gpus = [0,\u00a01]":         "no-break space",
		"```toml\ndrain = 'x'\n```":        "line 1: a Markdown fence",
		"max_time = 12":                    "line 1: max_time: give a time with its unit",
		"max_gpus_per_user = 0":            "1 or more",
		`max_gpus_per_user = "2"`:          "whole number",
		"allow_gpus = 0":                   "give a list",
		"allow_gpus = [0 1]":               "with commas",
		"allow_gpus = [0,":                 "with commas",
		"[limits]\nmax_time = '1h'":        "the file has no tables",
		"drain = 'a'\ndrain = 'b'":         "line 2: drain is set twice",
		`shared_dir = "/srv/\u0066leet"`:   "give a whole path",
		`shared_dir = "~/fleet"`:           "give a whole path",
		"\xff\xfed\x00":                    "save it as UTF-8",
		strings.Repeat("#\n", MaxSize/2+1): "larger than 64 KiB",
	} {
		if got := Parse(text).Closed(); !strings.Contains(got, want) {
			t.Errorf("%.30q: got %q, want %q", text, got, want)
		}
	}
}

// What both this reader and a whole TOML library take, they read alike.
func FuzzRules(f *testing.F) {
	f.Add(sample)
	f.Add("drain = \"a\\tb\\u00e9\"\nallow_gpus = []")
	f.Fuzz(func(t *testing.T, text string) {
		var theirs struct {
			MaxGPUs   int    `toml:"max_gpus_per_user"`
			AllowGPUs []int  `toml:"allow_gpus"`
			Drain     string `toml:"drain"`
		}
		ours := Parse(text)
		if _, err := toml.Decode(text, &theirs); err != nil || ours.Broken != "" || len(ours.UnknownKeys) > 0 {
			return
		}
		if fmt.Sprint(ours.MaxGPUsPerUser, ours.AllowGPUs, ours.Drain) != fmt.Sprint(theirs.MaxGPUs, theirs.AllowGPUs, strings.TrimSpace(theirs.Drain)) {
			t.Errorf("got %+v, want %+v", ours, theirs)
		}
	})
}
