# Each platform costs minutes of cold compile, so the default is this machine's alone.
PLATFORMS ?= $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)
ALL_PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: dist

dist: functions ## Package the command line, the functions and the plain template into dist/ (PLATFORMS=all)
	$(OFFLINE) $(CDK_APP) go run ./infra/dist -version '$(VERSION)' -ldflags '$(CLI_LDFLAGS)' \
		$(if $(filter all,$(PLATFORMS)),$(ALL_PLATFORMS),$(PLATFORMS))
