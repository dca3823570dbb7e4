// Floor is the least that an SSH client can do, for `make bench` to compare fleet with:
//
//	floor COMMAND HOST...
//
// It dials all hosts at once, runs COMMAND on each, and prints their output in order. It reads no ssh config and checks
// no host key. Its key exchange, cipher and kind of host key are those that fleet agrees on.
package main

import (
	"fmt"
	"log"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: floor COMMAND HOST...")
	}
	if err := runOnAll(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func runOnAll(command string, hosts []string) error {
	pem, err := os.ReadFile(os.Getenv("HOME") + "/.ssh/id_ed25519")
	if err != nil {
		return err
	}
	key, err := ssh.ParsePrivateKey(pem)
	if err != nil {
		return err
	}
	config := &ssh.ClientConfig{
		User: os.Getenv("USER"), Auth: []ssh.AuthMethod{ssh.PublicKeys(key)},
		HostKeyCallback: ssh.InsecureIgnoreHostKey(), HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
	}
	outputs := make([][]byte, len(hosts))
	var group errgroup.Group
	for i, host := range hosts {
		group.Go(func() (err error) {
			outputs[i], err = runOn(host, config, command)
			if err != nil {
				return fmt.Errorf("%s: %w: %s", host, err, outputs[i])
			}
			return nil
		})
	}
	err = group.Wait()
	for _, output := range outputs {
		_, _ = os.Stdout.Write(output)
	}
	return err
}

func runOn(host string, config *ssh.ClientConfig, command string) ([]byte, error) {
	client, err := ssh.Dial("tcp", host+":22", config)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return nil, err
	}
	return session.CombinedOutput(command)
}
