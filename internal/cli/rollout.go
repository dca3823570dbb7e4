package cli

func (a *app) imageCommands() []command { return []command{a.initCommand()} }
