package cli

func (a *app) runCommands() []command { return nil }
