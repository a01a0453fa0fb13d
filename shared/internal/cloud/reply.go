package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/joinwatch/joinwatch/shared/internal/redact"
)

// Convert turns an SDK value into the resource type with the same field names. Fields that the resource type does not
// declare are dropped, and secrets in the others are masked.
func Convert[Resource, SDK any](value SDK) (Resource, error) {
	var converted Resource
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &converted)
	}
	if err != nil {
		return converted, fmt.Errorf("reading %T: %w", value, err)
	}
	redact.Fields(&converted)
	return converted, nil
}

// ErrEmptyReply is a call that succeeded without the object that it describes.
var ErrEmptyReply = errors.New("the reply is empty")

// One converts the single object of a reply to action.
func One[Resource, SDK any](action string, value *SDK) (Resource, error) {
	if value == nil {
		var none Resource
		return none, Failed(action, ErrEmptyReply)
	}
	return Convert[Resource](value)
}

// Page fetches the page at token, which is nil for the first, and returns its items and the next token.
type Page[SDK any] func(token *string) ([]SDK, *string, error)

// List reads every page of action, converting as it goes so that only one page of SDK values is held. A page may be
// empty and still be followed by others.
func List[Resource, SDK any](ctx context.Context, action string, fetch Page[SDK]) ([]Resource, error) {
	return listWith(ctx, action, Convert[Resource, SDK], fetch)
}

func listWith[Resource, SDK any](ctx context.Context, action string, convert func(SDK) (Resource, error), fetch Page[SDK]) ([]Resource, error) {
	all := []Resource{}
	var token *string
	for {
		if err := ctx.Err(); err != nil {
			return nil, Failed(action, err)
		}
		items, next, err := fetch(token)
		if err != nil {
			return nil, Failed(action, err)
		}
		for _, item := range items {
			converted, err := convert(item)
			if err != nil {
				return nil, err
			}
			all = append(all, converted)
		}
		if aws.ToString(next) == "" || aws.ToString(next) == aws.ToString(token) {
			return all, nil
		}
		token = next
	}
}
