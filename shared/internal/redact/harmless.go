package redact

import (
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/lazy"
)

var (
	// The start of a wrapped Go error or of an AWS error code, as in "failed to retrieve credentials: RequestError".
	errorWord = lazy.Regexp(`^(?:[A-Za-z][a-z/'-]{0,15}|(?:[A-Z]+2?[a-z]*){1,8}|\d{3})[:,.;)]?$`)
	// An error code that ends in a secret word, as in "InvalidIdentityToken: No OpenIDConnect provider".
	errorCode = lazy.Regexp(`^(?:Invalid|Expired|Missing|No|Unrecognized|Incomplete|Malformed)[A-Z]\w*: $`)
	// A mount point or a socket. Base64 may start with a slash too, but has no run of such short lower-case parts.
	filePath = lazy.Regexp(`^/(?:var|etc|run|opt|usr|home|root|tmp|mnt)/[\w./-]*[:,]?$`)
)

// harmless reports whether value is no secret although it follows name, which ends with the separator and any quote.
func harmless(name, value string) bool {
	switch strings.ToLower(strings.TrimRight(value, ",;)}")) {
	case "", "true", "false", "null", "nil", "<nil>", "none", "required", "optional", "owned", "shared":
		return true
	}
	if strings.HasPrefix(value, "arn:") || filePath().MatchString(value) || errorCode().MatchString(name) {
		return true
	}
	// A wrapped error follows, or the name ends a quoted address or volume: Post "https://host/token": i/o timeout.
	if strings.HasSuffix(name, ": ") && strings.HasSuffix(value, ":") || strings.HasSuffix(name, `": `) || strings.HasSuffix(name, `" : `) {
		return errorWord().MatchString(value)
	}
	// "token: dial tcp" continues a sentence. A setting has a compound name, quotes or an equals sign, and a password
	// may be a plain word, so only the words that errors are about get the benefit of the doubt.
	switch strings.ToLower(name) {
	case "token: ", "credential: ", "credentials: ":
		return errorWord().MatchString(value)
	case "password: ", "secret: ":
		return startsError(value)
	default:
		return false
	}
}

// aboutASecret reports whether a variable says where a secret is or how it is used, and so does not hold it.
func aboutASecret(name, value string) bool {
	variable := name[:strings.IndexAny(name, `=:"\`)]
	switch variable[strings.LastIndexByte(variable, '_')+1:] {
	case "FILE", "PATH", "DIR", "URL", "URI", "ENDPOINT", "NAME", "NAMESPACE", "ID", "ARN", "REGION", "TYPE", "TTL", "SECONDS", "LENGTH":
		return true
	default:
		return harmless(name, value) || strings.HasSuffix(name, ": ") && startsError(value)
	}
}

func lacksDigit(_, value string) bool { return !strings.ContainsAny(value, "0123456789") }

func isErrorWord(_, value string) bool { return errorWord().MatchString(value) }

func startsError(word string) bool {
	switch strings.ToLower(strings.TrimRight(word, ":,")) {
	case "failed", "error", "unable", "cannot", "could", "operation", "secret", "secrets", "exit", "context", "dial", "get", "no", "not":
		return true
	default:
		return false
	}
}
