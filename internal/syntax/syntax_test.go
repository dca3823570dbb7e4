package syntax

import "testing"

func TestCheckCommand(t *testing.T) {
	for command, isRefused := range map[string]bool{
		"python train.py –lr 0.1": true, "python train.py —lr 0.1": true, "python train.py –-lr 0.1": true, "python\u00a0train.py": true,
		"python train.py --lr 0.1 # –lr": false, "echo '–lr'": false, "echo done – at last": false, "ls 2020–2024": false,
	} {
		if err := CheckCommand(command); (err != nil) != isRefused {
			t.Errorf("%q: got %v", command, err)
		}
	}
}
