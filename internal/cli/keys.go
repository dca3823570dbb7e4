package cli

func (a *app) setupCommands() []command { return nil }
