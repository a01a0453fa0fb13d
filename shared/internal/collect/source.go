package collect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/joinwatch/joinwatch/shared/internal/cloud"
	"github.com/joinwatch/joinwatch/shared/internal/redact"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// callTimeout bounds one AWS read with its pages and the SDK's retries.
const callTimeout = 8 * time.Second

const concurrentReads = 10

// sharedRead is the outcome of the one read made under a key. Only once touches value, and knows its type.
type sharedRead struct {
	once  sync.Once
	value any
	err   error
}

// once returns what read returns, and calls it only the first time that the pass sees key. A key stands for one type.
func once[T any](p *Pass, key string, read func() (T, error)) (T, error) {
	p.mu.Lock()
	shared, ok := p.reads[key]
	if !ok {
		shared = &sharedRead{}
		p.reads[key] = shared
	}
	p.mu.Unlock()
	shared.once.Do(func() { shared.value, shared.err = read() })
	return shared.value.(T), shared.err
}

// ask is once for an AWS read, which it bounds in time.
func ask[T any](ctx context.Context, p *Pass, key string, read func(context.Context) (T, error)) (T, error) {
	return once(p, key, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return read(ctx)
	})
}

// together runs reads at the same time, and returns when all have.
func together(reads ...func()) {
	var running sync.WaitGroup
	for _, read := range reads {
		running.Go(read)
	}
	running.Wait()
}

// unavailable is a reason for which nothing was asked, or the answer is of no use.
type unavailable struct{ reason, remedy string }

func (u unavailable) Error() string  { return u.reason }
func (u unavailable) Remedy() string { return u.remedy }

// errNone is a successful read that shows that the thing does not exist.
var errNone = errors.New("it does not exist")

// Explain words an error of this package for an operator: what failed, and what to do about it, if that is known.
func Explain(err error) (reason, remedy string) {
	type remediable interface {
		error
		Remedy() string
	}
	if known, ok := errors.AsType[remediable](err); ok {
		remedy = known.Remedy()
	}
	return redact.Text(err.Error()), remedy
}

// source makes a source of a read. It is never absent: a listing that fails with "not found" proves nothing.
func source[T any](value T, err error) resource.Source[T] {
	if err != nil {
		return resource.Failed[T](Explain(err))
	}
	return resource.Found(value)
}

// optional makes a source of the read of one object, which is absent if the service says that it does not exist.
func optional[T any](value T, err error) resource.Source[T] {
	if missing(err) {
		return resource.Missing[T]()
	}
	return source(value, err)
}

func missing(err error) bool {
	return errors.Is(err, errNone) || cloud.Classify(err) == cloud.NotFound
}

// partial marks a source that was read as incomplete, so that no rule argues from what it lacks.
func partial[T any](s resource.Source[T]) resource.Source[T] {
	if s.Presence == resource.Present {
		s.Presence = resource.Partial
	}
	return s
}

// first returns the only item of a reply to a request for one object.
func first[Resource, SDK any](items []SDK) (Resource, error) {
	if len(items) == 0 {
		var none Resource
		return none, errNone
	}
	return cloud.Convert[Resource](items[0])
}

// filter returns the items that keep accepts, in a new slice, since the pass shares the old one.
func filter[T any](items []T, keep func(T) bool) []T {
	kept := []T{}
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// readEach reads every key, a few at a time, and returns what it could read and what failed, both in order.
func readEach[Key, T any](keys []Key, read func(Key) (T, error)) ([]T, []error) {
	values, errs := make([]T, len(keys)), make([]error, len(keys))
	var group errgroup.Group
	group.SetLimit(concurrentReads)
	for i, key := range keys {
		group.Go(func() error {
			values[i], errs[i] = read(key)
			return nil
		})
	}
	_ = group.Wait() // Failures are in errs.
	succeeded, failed := []T{}, []error(nil)
	for i, err := range errs {
		if err != nil {
			failed = append(failed, err)
		} else {
			succeeded = append(succeeded, values[i])
		}
	}
	return succeeded, failed
}

// readExisting is readEach for things that were listed a moment ago: one that has gone since is left out, and any
// other failure fails the whole.
func readExisting[Key, T any](keys []Key, read func(Key) (T, error)) ([]T, error) {
	values, errs := readEach(keys, read)
	return values, cmp.Or(slices.DeleteFunc(errs, missing)...)
}
