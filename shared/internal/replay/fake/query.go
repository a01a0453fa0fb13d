package fake

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/joinwatch/joinwatch/shared/internal/glob"
)

// matchesAny compares a value with patterns that may hold * and ?.
func matchesAny(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if !strings.ContainsAny(pattern, "*?") {
			return pattern == value
		}
		return glob.Match(pattern, value)
	})
}

// query is what the inputs of EC2's Describe calls have in common.
type query struct {
	ids        []string
	filters    []ec2types.Filter
	token      *string
	maxResults *int32
}

// kind says how EC2 searches one kind of resource.
type kind[T any] struct {
	notFound string // The code for an unknown ID.
	idFilter string
	id       func(T) string
	fields   map[string]func(T) []string
	tags     func(T) []ec2types.Tag
	sizes    pageSizes // If not those of most EC2 operations.
}

func (k kind[T]) search(v view, items []T, q query) ([]T, *string, error) {
	if err := q.validate(); err != nil {
		return nil, nil, err
	}
	for _, id := range q.ids {
		if !slices.ContainsFunc(items, func(item T) bool { return k.id(item) == id }) {
			return nil, nil, apiError(k.notFound, "The ID '%s' does not exist", id)
		}
	}
	if len(q.ids) > 0 {
		items = slices.DeleteFunc(items, func(item T) bool { return !slices.Contains(q.ids, k.id(item)) })
	}
	for _, filter := range q.filters {
		values := k.field(aws.ToString(filter.Name))
		if values == nil {
			return nil, nil, apiError("InvalidParameterValue", "The filter '%s' is invalid", aws.ToString(filter.Name))
		}
		matches := matcher(filter.Values)
		items = slices.DeleteFunc(items, func(item T) bool { return !slices.ContainsFunc(values(item), matches) })
	}
	return page(v, items, q.token, q.maxResults, cmp.Or(k.sizes, ec2Pages))
}

// matcher is matchesAny for long lists of patterns that are mostly plain.
func matcher(patterns []string) func(string) bool {
	plain := make(map[string]bool, len(patterns))
	var wild []string
	for _, pattern := range patterns {
		if strings.ContainsAny(pattern, "*?") {
			wild = append(wild, pattern)
		} else {
			plain[pattern] = true
		}
	}
	return func(value string) bool { return plain[value] || matchesAny(wild, value) }
}

func (q query) validate() error {
	const mostValues = 200
	values := 0
	for _, filter := range q.filters {
		values += len(filter.Values)
	}
	switch {
	case values > mostValues:
		return apiError("FilterLimitExceeded", "The maximum number of filter values specified on a single call is %d", mostValues)
	case q.maxResults != nil && len(q.ids) > 0:
		return apiError("InvalidParameterCombination", "A list of IDs cannot be used with the parameter maxResults")
	}
	return nil
}

// field returns the reader of a filter's values, or nil if there is no such filter.
func (k kind[T]) field(name string) func(T) []string {
	key, byTag := strings.CutPrefix(name, "tag:")
	switch {
	case name == k.idFilter:
		return func(item T) []string { return []string{k.id(item)} }
	case k.tags != nil && (byTag || name == "tag-key"):
		return func(item T) []string {
			var values []string
			for _, tag := range k.tags(item) {
				if !byTag {
					values = append(values, aws.ToString(tag.Key))
				} else if aws.ToString(tag.Key) == key {
					values = append(values, aws.ToString(tag.Value))
				}
			}
			return values
		}
	default:
		return k.fields[name]
	}
}

// listed returns a collection in order of ID, each item passed through identify.
func listed[T, U any](collection map[string]T, identify func(item T, id string) U) []U {
	items := make([]U, 0, len(collection))
	for _, id := range slices.Sorted(maps.Keys(collection)) {
		items = append(items, identify(collection[id], id))
	}
	return items
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func one(value *string) []string { return []string{aws.ToString(value)} }
