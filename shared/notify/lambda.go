package notify

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/shared/config"
	"github.com/joinwatch/joinwatch/shared/internal/destination"
	"github.com/joinwatch/joinwatch/shared/internal/metrics"
	"github.com/joinwatch/joinwatch/shared/internal/store"
)

// FromEnvironment returns the Handler of a deployed function.
func FromEnvironment(ctx context.Context, log *slog.Logger) (*Handler, error) {
	cfg, err := config.FromEnvironment()
	if err != nil {
		return nil, err
	}
	settings, err := deployment.ReadSettings(os.Getenv, deployment.EnvTable, deployment.EnvTopic)
	if err != nil {
		return nil, err
	}
	awsSettings, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings: %w", err)
	}
	cfg = cfg.For(settings.Account, awsSettings.Region)
	return New(Dependencies{
		Config:       cfg,
		Store:        store.New(store.NewDynamoDBTable(dynamodb.NewFromConfig(awsSettings), settings.Table, time.Now), time.Now),
		Destinations: destination.All(cfg, destination.NewServices(awsSettings, settings.Topic)),
		Metrics:      metrics.NewRecorder(os.Stdout, settings.Name),
		Log:          log,
		Now:          time.Now,
	}), nil
}
