package cli

func (a *app) imageCommands() []command { return nil }
