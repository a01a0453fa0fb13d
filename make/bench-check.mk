.PHONY: bench-check

bench-check: functions ## Measure the size of check's binary, and its start-up on this machine
	@wc -c < bin/check/bootstrap | awk '{printf "check for arm64: %.1f MB\n", $$1 / 1e6}'
	go build -tags lambda.norpc -ldflags '-s -w' -o bin/check-host ./functions/check
	$(OFFLINE) JOINWATCH_BINARY=$(CURDIR)/bin/check-host go test -run '^$$' -bench StartUp -benchtime 21x ./functions/check
