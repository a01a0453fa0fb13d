package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAReleaseHoldsExecutablesAndTheirChecksums(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(t.TempDir())
	check(os.WriteFile("bootstrap", []byte("program"), 0o600))
	release := release{version: "v1"}
	check(errors.Join(release.addZip("check", "bootstrap"), release.addTar("linux_arm64", "bootstrap"), release.write("dist", io.Discard)))

	zipped, err := zip.OpenReader("dist/joinwatch_v1_check.zip")
	check(err)
	defer zipped.Close()
	if member := zipped.File[0]; member.Name != "bootstrap" || member.Mode() != 0o755 || member.UncompressedSize64 != 7 {
		t.Errorf("the zip holds %s, %v, %d bytes", member.Name, member.Mode(), member.UncompressedSize64)
	}
	tarred, err := os.Open("dist/joinwatch_v1_linux_arm64.tar.gz")
	check(err)
	defer tarred.Close()
	stream, err := gzip.NewReader(tarred)
	check(err)
	member, err := tar.NewReader(stream).Next()
	check(err)
	if member.Name != "bootstrap" || member.Mode != 0o755 || member.Size != 7 {
		t.Errorf("the tar holds %+v", member)
	}

	sums, err := os.ReadFile("dist/checksums.txt")
	check(err)
	for _, name := range []string{"joinwatch_v1_check.zip", "joinwatch_v1_linux_arm64.tar.gz"} {
		content, err := os.ReadFile(filepath.Join("dist", name))
		check(err)
		if line := fmt.Sprintf("%x  %s\n", sha256.Sum256(content), name); !strings.Contains(string(sums), line) {
			t.Errorf("the checksums lack %q", line)
		}
	}
}
