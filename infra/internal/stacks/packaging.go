package stacks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"

	"github.com/joinwatch/joinwatch/internal/deployment"
)

const (
	modulePath = "github.com/joinwatch/joinwatch"
	configFile = "joinwatch.yaml"
)

// packaging is how the code and the configuration reach the functions.
type packaging struct {
	code            map[string]awslambda.Code
	layers          *[]awslambda.ILayerVersion
	configVariables map[string]*string
}

// useAssets packages everything as CDK assets. The configuration goes in a layer, because the
// environment holds 4 KB and one cluster's certificate takes a third of that.
func (b *builder) useAssets(config []byte, functionsDir string) error {
	workDir, err := filepath.Abs(filepath.Join(*awscdk.Stage_Of(b.scope).AssetOutdir(), "joinwatch"))
	if err != nil {
		return fmt.Errorf("find the CDK's output folder: %w", err)
	}
	if functionsDir == "" {
		functionsDir = workDir
		if err := compile(functionsDir); err != nil {
			return fmt.Errorf("compile joinwatch's functions, or set Props.FunctionsDir: %w", err)
		}
	}
	b.code = map[string]awslambda.Code{}
	for _, function := range deployment.Functions {
		dir := filepath.Join(functionsDir, function.Name)
		if _, err := os.Stat(filepath.Join(dir, "bootstrap")); err != nil {
			return fmt.Errorf("the %s function is not built: %w", function.Name, err)
		}
		b.code[function.Name] = awslambda.Code_FromAsset(&dir, nil)
	}
	if len(config) == 0 {
		return nil
	}

	layerDir := filepath.Join(workDir, "config-"+*b.scope.Node().Addr())
	if err := writeReadable(filepath.Join(layerDir, configFile), config); err != nil {
		return fmt.Errorf("stage the configuration: %w", err)
	}
	b.layers = &[]awslambda.ILayerVersion{awslambda.NewLayerVersion(b.scope, new("Configuration"), &awslambda.LayerVersionProps{
		Description: new("joinwatch: the configuration file"),
		Code:        awslambda.Code_FromAsset(&layerDir, nil),
	})}
	b.configVariables = map[string]*string{deployment.EnvConfigFile: new("/opt/" + configFile)}
	return nil
}

// writeReadable writes a file that Lambda's user can read, whatever the umask.
func writeReadable(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path, content, 0o644), os.Chmod(path, 0o644))
}

// compile builds the functions inside this module's own folder, even when that is in the module
// cache: the go.sum of an app that imports only this package lacks the functions' dependencies.
func compile(outputDir string) error {
	moduleDir, err := goCommand("", nil, "list", "-m", "-f", "{{.Dir}}", modulePath)
	if err != nil {
		return err
	}
	if moduleDir == "" {
		return errors.New("the source of " + modulePath + " is not on disk, as happens with vendoring")
	}
	target := []string{"GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0", "GOWORK=off"}
	for _, function := range deployment.Functions {
		output := filepath.Join(outputDir, function.Name, "bootstrap")
		// Without the commit stamped in, a commit that leaves a function alone does not redeploy it.
		_, err := goCommand(moduleDir, target, "build", "-mod=readonly", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w",
			"-o", output, "./functions/"+function.Name)
		if err != nil {
			return err
		}
		if err := os.Chmod(output, 0o755); err != nil {
			return err
		}
	}
	return nil
}

func goCommand(dir string, env []string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(context.Background(), "go", args...)
	command.Dir, command.Stderr = dir, &stderr
	command.Env = append(command.Environ(), env...)
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}
