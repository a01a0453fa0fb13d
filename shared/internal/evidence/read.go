package evidence

import (
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/bundle"
)

// Read reads files, and standard input for "-", a record a line.
func Read(paths []string, stdin io.Reader, phrases []string) (*Evidence, error) {
	e := &Evidence{}
	for _, path := range paths {
		read := func() ([]byte, error) { return os.ReadFile(path) }
		if path == "-" {
			read = func() ([]byte, error) { return io.ReadAll(stdin) }
		}
		data, err := read()
		if err != nil {
			return nil, err
		}
		e.addLines(path, string(data), phrases)
	}
	return e, nil
}

// ReadFS reads every file of a folder.
func ReadFS(folder fs.FS, phrases []string) (*Evidence, error) {
	e := &Evidence{}
	return e, fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(folder, path)
		e.addLines(path, string(data), phrases)
		return err
	})
}

// FromBundle reads what the collectors gathered.
func FromBundle(b *bundle.Bundle, phrases []string) *Evidence {
	e := &Evidence{Subject: b.Subject, Snapshot: b.Snapshot}
	for _, log := range b.Logs {
		e.addLines(log.Name, log.Value, phrases)
	}
	return e
}

func (e *Evidence) addLines(name, text string, phrases []string) {
	for i, line := range strings.Split(text, "\n") {
		record := Record{Source: name, Line: i + 1, Text: strings.Join(strings.Fields(line), " ")}
		if slices.ContainsFunc(phrases, record.Has) {
			e.Records = append(e.Records, record)
		}
	}
}
