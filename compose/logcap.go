package compose

import "github.com/fleet/fleet/internal/container"

// capLog limits the size of a service's log, unless its logging sets a limit, or a driver that needs none.
func capLog(service node) {
	logging := service.get("logging")
	key := "logging"
	if logging.exists() {
		driver := logging.get("driver").text()
		hasLimit := logging.get("options", "max-size").exists() || logging.get("options", "max-file").exists()
		if hasLimit || driver != "json-file" && driver != "local" {
			return
		}
	} else {
		service.remove(key)
		key = container.LogCapKey // only the host knows what its daemon does with logs
	}
	options := service.table(key, "options")
	options.set("max-size", literal(container.LogCapSize))
	options.set("max-file", literal(container.LogCapFiles))
}
