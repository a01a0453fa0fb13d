package notify

import (
	"context"
	"log/slog"
	"time"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/shared/internal/destination"
	"github.com/joinwatch/joinwatch/shared/internal/startup"
)

// FromEnvironment returns the Handler of a deployed function.
func FromEnvironment(ctx context.Context, log *slog.Logger) (*Handler, error) {
	env, err := startup.Read(ctx, deployment.EnvTopic)
	if err != nil {
		return nil, err
	}
	return New(Dependencies{
		Config:       env.Config,
		Store:        env.Store,
		Destinations: destination.All(env.Config, destination.NewServices(env.AWS, env.Settings.Topic)),
		Metrics:      env.Metrics,
		Log:          log,
		Now:          time.Now,
	}), nil
}
