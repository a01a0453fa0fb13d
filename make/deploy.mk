# The configuration file: CONFIG=FILE, or $JOINWATCH_CONFIG_FILE, or none.
CONFIG ?= $(JOINWATCH_CONFIG_FILE)
CDK ?= npx --yes aws-cdk@2
CDK_APP = JOINWATCH_CONFIG_FILE='$(CONFIG)'

.PHONY: synth deploy

synth: ## Synthesize the stacks into cdk.out/, with no account (CONFIG=FILE)
	$(OFFLINE) $(CDK_APP) CDK_OUTDIR=cdk.out go run ./infra/app
	@ls cdk.out/*.template.json

deploy: ## Deploy with the current AWS credentials (CONFIG=FILE, CDK_FLAGS=...)
	$(CDK_APP) $(CDK) deploy $(or $(CDK_FLAGS),--all)
