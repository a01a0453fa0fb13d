// Command dist writes a release into dist/: the command line for each OS/ARCH argument, the functions
// that make functions built, the plain template, and their checksums. Run it through make dist.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/joinwatch/joinwatch/infra/internal/stacks"
	"github.com/joinwatch/joinwatch/infra/internal/synth"
	"github.com/joinwatch/joinwatch/internal/deployment"
)

func main() {
	version := flag.String("version", "dev", "the `version` in the files' names")
	ldflags := flag.String("ldflags", "", "linker `flags` of the command line")
	flag.Parse()
	err := run(*version, *ldflags, flag.Args())
	jsii.Close()
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(version, ldflags string, platforms []string) error {
	scratch, err := os.MkdirTemp("", "joinwatch-dist")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	release := release{version: version}
	template, err := plainTemplate(scratch, version)
	if err != nil {
		return err
	}
	release.add("template.json", template)
	for _, function := range deployment.Functions {
		if err := release.addZip(function.Name, filepath.Join("bin", function.Name, "bootstrap")); err != nil {
			return err
		}
	}
	for _, platform := range platforms {
		if err := addCLI(&release, scratch, platform, ldflags); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
	}
	return release.write("dist", os.Stdout)
}

// plainTemplate is compact, to stay within the size that CloudFormation takes without a bucket.
func plainTemplate(dir, version string) ([]byte, error) {
	config, err := synth.Config()
	if err != nil {
		return nil, err
	}
	if err := synth.Checked(dir, func(app awscdk.App) error { return stacks.AddPlain(app, version, config) }); err != nil {
		return nil, err
	}
	template, err := os.ReadFile(filepath.Join(dir, deployment.StackName+".template.json"))
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, template)
	return compact.Bytes(), err
}

func addCLI(release *release, dir, platform, ldflags string) error {
	system, architecture, ok := strings.Cut(platform, "/")
	if !ok {
		return errors.New("a platform is OS/ARCH, such as darwin/arm64")
	}
	binary, add := filepath.Join(dir, "joinwatch"), release.addTar
	if system == "windows" {
		binary, add = binary+".exe", release.addZip
	}
	build := exec.CommandContext(context.Background(), "go", "build", "-ldflags", ldflags, "-o", binary, "./cmd/joinwatch")
	build.Env = append(build.Environ(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("build the command line: %w", err)
	}
	return add(system+"_"+architecture, binary)
}
