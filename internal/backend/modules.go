package backend

import "github.com/fleet/fleet/internal/job"

// ModulesOf returns those that a scheduler loads for a job with these settings; none if scheduler is nil.
func ModulesOf(scheduler Scheduler, settings job.SchedulerSettings) []string {
	if scheduler == nil {
		return nil
	}
	return settings.Over(scheduler.Defaults()).Modules
}
