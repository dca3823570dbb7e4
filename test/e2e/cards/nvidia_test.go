package cards_test

import (
	"strconv"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestGraphicsAndUnreadableCards(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 4})[0]
	alice := newProject(t, "alice", host)
	draw := func(login string, index int, name string, memoryMiB int) {
		pid, _ := strconv.Atoi(host.Run(t, login, "setsid sleep infinity >/dev/null 2>&1 & echo $!"))
		host.AddGraphicsProcess(t, pid, index, name, memoryMiB)
	}
	draw("bob", 0, "python", 700)
	host.SetCard(t, 0, func(card *lab.Card) { card.Utilization = 100 })
	draw("root", 1, "/usr/lib/xorg/Xorg", 600)
	draw("carol", 1, "/usr/bin/gnome-shell", 450)
	draw("carol", 1, "/usr/bin/telegram-desktop", 400)
	host.SetCard(t, 2, func(card *lab.Card) { card.MemoryNA, card.UtilizationNA = true, true })
	host.SetCard(t, 3, func(card *lab.Card) { card.MemoryNA = true })
	equal(t, "a renderer, a desktop, a Jetson and a GB10", states(alice), "busy free unknown free")
	draw("bob", 1, "python", 200)
	equal(t, "a renderer that pauses beside a desktop", states(alice), "busy busy unknown free")
}

func TestOnWSLOnlyTheVariableHoldsAContainer(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2, WSL: true, Docker: true, Compose: lab.ComposePlugin})[0]
	alice := newProject(t, "alice", host)
	const tell = "echo $CUDA_DEVICE_ORDER $CUDA_VISIBLE_DEVICES"
	equal(t, "in an image", alice.OK("run", "--gpu-ids", "1", "--image", "lab/cuda", "--", "sh", "-c", tell).Stdout, "PCI_BUS_ID 1\n")
	alice.OK("deploy", "train", "--no-port")
	equal(t, "in a service", host.Run(t, "root", "docker exec alice_train_notebook_1 sh -c '"+tell+"'"), "PCI_BUS_ID 1")
}
