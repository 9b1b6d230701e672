package agent

import (
	"context"

	"homeostat/agent/internal/revision"
)

// serveRevisions makes the server a hub, if its policy names a repository.
func (s *serving) serveRevisions() error {
	repository, _ := s.setting(revision.RepositorySetting)
	s.asked = append(s.asked, revision.WindowsSetting)
	settings, problems := revision.NewSettings(repository, s.scope.List(revision.WindowsSetting))
	if s.problems = append(s.problems, problems...); len(problems) > 0 {
		return nil
	}
	store := hubRevisions(s.dirs)
	if settings.Repository != "" {
		s.revisions = store
	}
	return store.Start(context.Background(), settings, func(message string) { s.log("warning: " + message) })
}
