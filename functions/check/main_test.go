package main

import (
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/joinwatch/joinwatch/internal/deployment"
)

// BenchmarkStartUp times the binary from its start until it asks Lambda for its first invocation.
func BenchmarkStartUp(b *testing.B) {
	binary := os.Getenv("JOINWATCH_BINARY")
	if binary == "" {
		b.Skip("run it with make bench-check, which builds the function")
	}
	var times []time.Duration
	for b.Loop() {
		times = append(times, timeToFirstRequest(b, binary))
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
}

func timeToFirstRequest(b *testing.B, binary string) time.Duration {
	runtimeAPI, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		b.Fatal(err)
	}
	defer runtimeAPI.Close()
	if err := runtimeAPI.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
		b.Fatal(err)
	}
	function := exec.Command(binary)
	function.Env = append(os.Environ(), "AWS_LAMBDA_RUNTIME_API="+runtimeAPI.Addr().String(),
		deployment.EnvTable+"=table", deployment.EnvBucket+"=bucket", deployment.EnvNotifyQueue+"=queue")
	start := time.Now()
	if err := function.Start(); err != nil {
		b.Fatal(err)
	}
	request, err := runtimeAPI.Accept()
	elapsed := time.Since(start)
	_ = function.Process.Kill() // it fails only if the function has already ended
	_ = function.Wait()         // it reports the kill
	if err != nil {
		b.Fatalf("the function did not start: %v", err)
	}
	defer request.Close()
	return elapsed
}
