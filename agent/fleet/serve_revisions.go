package fleet

import (
	"context"

	"homeostat/agent/internal/fleet/revision"
)

// serveRevisions makes the server a hub, if its policy names a repository.
func (s *serving) serveRevisions() error {
	repository, _ := s.setting(revision.RepositorySetting)
	settings, problems := revision.NewSettings(repository, s.list(revision.WindowsSetting))
	if s.problems = append(s.problems, problems...); len(problems) > 0 {
		return nil
	}
	store := hubRevisions(s.dirs)
	if settings.Repository != "" {
		s.revisions, settings.Zone = store, revision.LocalZone()
	}
	if s.checking {
		return nil
	}
	return store.Start(context.Background(), settings, func(message string) { s.log("warning: " + message) })
}
