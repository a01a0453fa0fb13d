// Package redact removes secrets from text before it is stored or sent.
//
// It keeps the name of a secret and the words around it, because rules read error messages such as
// "failed to get token: i/o timeout", and it keeps the number of lines, because proofs cite them.
package redact

import (
	"math/bits"
	"regexp"
	"strings"
	"sync"

	"github.com/joinwatch/joinwatch/shared/internal/lazy"
)

// Mask stands where a secret was.
const Mask = "REDACTED"

// A pattern masks the last group that its expression captures, or the whole match if it has no group.
type pattern struct {
	// hints are lower-case; the expression runs only on a line that holds one of them.
	hints      []string
	expression string
	// spare reports whether a value is harmless in spite of its name.
	spare func(name, value string) bool
}

const (
	secretWords = `pass(?:word|wd|phrase)|[_.-]pass|[_.-]pwd|secret|token|credentials?|` +
		`(?:api|access|private|license|licence|routing|secret|client|encryption|signing|activation|auth|app|account|certificate|master|shared)` +
		`[_.-]?key(?:[_-]?data)?|secret[_-]?string|` +
		`activation[_-]?code|webhook[_-]?url`
	secretName = `[\w.-]*?(?:` + secretWords + `)`
	// A variable may also have the secret word in the middle of its name.
	secretVariable = `[A-Z0-9_]*(?:PASSWORD|PASSWD|SECRET|TOKEN|API_KEY)(?:\d+|_[A-Z0-9_]+)`
	// A quoted value may hold spaces, and its quotes arrive escaped when it sits inside JSON or klog.
	quotedValue = `\\"((?:[^"\\]|\\[^"])*)|"((?:[^"\\]|\\.)*)|'([^']*)`
	bareValue   = `([^\s"'\\{\[][^\s"'\\]*)`
)

var secretHints = []string{"pass", "pwd", "secret", "token", "credential", "key", "activation", "webhook"}

// patterns run in order. There can be 64, one for each bit of what hinted returns.
var patterns = []pattern{
	// nodeadm quotes all the user data that it cannot use. The first characters are kept, since they show its format.
	{hints: []string{"is missing in '"}, expression: `Object '\w+' is missing in '.{15}(.+)`},
	{hints: []string{"failed to merge node configs"}, expression: `failed to merge node configs \[(.+)`},
	{hints: []string{"://"}, expression: `[a-zA-Z][\w+.-]*://([^\s/"'\\]+)@`},
	// A password with a slash, unless what precedes the slash is a port.
	{hints: []string{"://"}, expression: `://([\w.-]+:\d*[^\d\s/"'\\@][^\s"'\\@]*)@[\w.-]+(?:[/\s"']|:\d+\b|$)`},
	{hints: []string{"proxy"}, expression: `(?i)proxy\\?["']?\s*[=:]\s*\\?["']?([^\s/"'\\:@]+:[^\s/"'\\]+)@`},
	{hints: []string{"hooks.slack"}, expression: `hooks\.slack(?:-gov)?\.com/(?:services|workflows|triggers)/([\w/-]+)`},
	{hints: []string{"webhook"}, expression: `(?:webhook\.office\.com/webhookb2|discord(?:app)?\.com/api/webhooks|hooks\.chime\.aws/incomingwebhooks)/([\w/@?=%.-]+)`},
	{hints: []string{"akia", "asia"}, expression: `\b(?:AKIA|ASIA)[0-9A-Z]{16}\b`},
	{hints: []string{"iqojb3", "fwogzx"}, expression: `(?:IQoJb3JpZ2lu|FwoGZXIvYXdz)[\w/+=%]{20,}`},
	{hints: []string{"k8s-aws-v1."}, expression: `k8s-aws-v1\.[\w-]+`},
	{hints: []string{"eyj"}, expression: `\beyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*)?|\beyJwYXlsb2Fk[\w+/=]+|\beyJhdXRocyI[\w+/=]+`},
	{hints: []string{"xox", "xapp-"}, expression: `\b(?:xox[a-z]|xapp)-[\w-]{10,}`},
	{hints: []string{"ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "dckr_pat_"}, expression: `\b(?:gh[posu]_|github_pat_|glpat-|dckr_pat_)[\w-]{16,}`},
	// Vault, Tailscale, npm, Hugging Face, Google and Stripe.
	{
		hints:      []string{"hvs.", "tskey-", "npm_", "hf_", "aiza", "k_live_"},
		expression: `\b(?:(?:hvs\.|tskey-|[rs]k_live_)[\w-]{16,}|(?:npm|hf)_[A-Za-z0-9]{30,}|AIza[\w-]{35})`,
	},
	// A k3s or RKE2 token, after the hash of the cluster's CA.
	{hints: []string{"k10"}, expression: `\bK10[0-9a-f]{64}::(?:\w+:)?([^\s"'\\]+)`},
	// The base64 of a PEM private key's first line, as a kubeconfig holds it.
	{hints: []string{"ls0tls1crudjti"}, expression: `LS0tLS1CRUdJTi(?:BSU0EgUFJJVkFURS|BFQyBQUklWQVRF|BQUklWQVRF|BPUEVOU1NIIFBSSVZBVEU)[\w+/=]*`},
	// A kubeadm bootstrap token: the six characters before the dot are its public ID.
	{hints: []string{"token"}, expression: `\b[a-z0-9]{6}\.([a-z0-9]{16})(?:[\s"'\\,]|$)`},
	{hints: []string{"authorization"}, expression: `(?i)authorization\\?["']?\s*[:=]\s*\[?\\?["']?(?:bearer|basic|token|splunk|api-?key|negotiate)\s+([^\s"'\\\]]+)`},
	{hints: []string{"authorization: "}, expression: `\bAuthorization: ([\w.~+/=-]{20,})(?:["']|$)`},
	{hints: []string{"cookie: "}, expression: `(?i)\bcookie: ([\w.-]+=[^"'\\]+)`},
	{hints: []string{"bearer "}, expression: `\b[Bb]earer ([\w.~+/=-]{16,})`},
	{hints: []string{"sig"}, expression: `(?i)(?:\bSignature|[?&]sig)=([\w%+/=-]{16,})`},
	{hints: []string{"auth"}, expression: `(?i)\b_?auth\\?"?\s*[:=]\s*\\?["']([\w+/=]{8,})`},
	{hints: []string{"curl ", "ctr ", "crictl "}, expression: `\s(?:-[uU] ?|(?:--user|--proxy-user|--creds)[ =])["']?[^\s:"']+:([^\s"']+)`},
	{hints: []string{" login "}, expression: `\blogin\s.*?-p[ =]["']?([^\s"']+)`},
	{hints: []string{"chpasswd"}, expression: `echo\s+["']?[\w.-]+:([^\s"']+)`},
	{hints: []string{"convertto-securestring"}, expression: `(?i)ConvertTo-SecureString\s+(?:-String\s+)?(?:` + quotedValue + `)`},
	{hints: []string{"</"}, expression: `(?i)<` + secretName + `>([^<]+)</`},
	{hints: []string{"mysql", "sshpass", "redis-cli"}, expression: `\b(?:mysql\w* (?:.*? )?-p|sshpass -p ?|redis-cli (?:.*? )?-a )["']?([^\s"']+)`},
	{hints: []string{" pass:"}, expression: `\s-pass\w* pass:([^\s"']+)`},
	{hints: []string{" attach "}, expression: `\b(?:pro|ua) attach (\w{16,})`},
	{hints: []string{"net user "}, expression: `(?i)\bnet user \S+ ([^\s/*]\S*)`},
	{hints: []string{"-stdin"}, expression: `echo\s+(?:-n\s+)?["']?([^\s"'|]+)["']?\s*\|.*--(?:password-)?stdin`},
	{hints: []string{"securestring"}, expression: `put-parameter .*?--value[ =](?:` + quotedValue + `|` + bareValue + `)`},
	{hints: []string{"pass=", ";pwd="}, expression: `((?:\bPASS|;[Pp][Ww][Dd])=)(?:` + quotedValue + `|` + bareValue + `)`, spare: harmless},
	{
		hints:      secretHints,
		expression: `\b(` + secretVariable + `=)(?:` + quotedValue + `|` + bareValue + `)`,
		spare:      aboutASecret,
	},
	// A container's variable, in JSON or as the kubelet prints it when the container cannot start.
	{
		hints:      []string{"value"},
		expression: `(?i)\bname\\?"?: ?\\?"?` + secretName + `\\?"?, ?\\?"?value\\?"?: ?(?:` + quotedValue + `|([^,\s"\\]+))`,
	},
	{hints: []string{"configure set"}, expression: `configure set \S*(?:secret_access_key|session_token)\s+(\S+)`},
	{
		hints:      secretHints,
		expression: `(?i)(` + secretName + `\\?["']?\s*(?:=>|[:=])\s*)(?:` + quotedValue + `|` + bareValue + `)`,
		spare:      harmless,
	},
	{
		hints:      secretHints,
		expression: `(?i)(?:^|\s)(--?` + secretName + ` +)(?:` + quotedValue + `|([^\s"'\\-][^\s"'\\]*))`,
		spare:      harmless,
	},
}

var (
	expressions = sync.OnceValue(func() []*regexp.Regexp {
		compiled := make([]*regexp.Regexp, len(patterns))
		for i, p := range patterns {
			compiled[i] = regexp.MustCompile(p.expression)
		}
		return compiled
	})
	secretWithin = lazy.Regexp(`^` + secretVariable + `$`)
	secretNamed  = lazy.Regexp(`(?i)(?:` + secretWords + `)$`)
)

// Text returns text with keys, tokens, passwords, private keys, proxy credentials and webhook addresses masked.
func Text(text string) string {
	// Most fields of a listing are identifiers and states, in which no pattern has a hint.
	if len(text) < fullKeyLine && hinted(text) == 0 && !strings.Contains(text, "-----") {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	var key privateKey
	for line := range strings.Lines(text) {
		content := strings.TrimRight(line, "\r\n")
		out.WriteString(maskLine(key.mask(content)))
		out.WriteString(line[len(content):])
	}
	return out.String()
}

// Value returns the value of a named setting, such as an environment variable or a tag, with secrets masked.
func Value(name, value string) string {
	if hinted(name) != 0 && secretNamed().MatchString(name) && !harmless(name+"=", value) {
		return Mask
	}
	if hinted(name) != 0 && secretWithin().MatchString(name) && !aboutASecret(name+"=", value) {
		return Mask
	}
	return Text(value)
}

func maskLine(line string) string {
	for candidates := hinted(line); candidates != 0; candidates &= candidates - 1 {
		i := bits.TrailingZeros64(candidates)
		line = patterns[i].mask(expressions()[i], line)
	}
	return line
}

type hint struct {
	text    string
	pattern int
}

// hintsByInitial files each hint under both cases of its first letter.
var hintsByInitial = sync.OnceValue(func() *[256][]hint {
	var index [256][]hint
	for i, p := range patterns {
		for _, text := range p.hints {
			index[text[0]] = append(index[text[0]], hint{text, i})
			index[strings.ToUpper(text)[0]] = index[text[0]]
		}
	}
	return &index
})

// hinted returns, in one pass, a bit for each pattern that has a hint in text.
func hinted(text string) (candidates uint64) {
	const lowerCase = 0x20
	index := hintsByInitial()
	for i := range len(text) {
		for _, h := range index[text[i]] {
			end := i + len(h.text)
			if end <= len(text) && text[i+1]|lowerCase == h.text[1]|lowerCase && strings.EqualFold(text[i:end], h.text) {
				candidates |= 1 << h.pattern
			}
		}
	}
	return candidates
}

func (p pattern) mask(expression *regexp.Regexp, line string) string {
	var out strings.Builder
	copied := 0
	for from := 0; from < len(line); {
		match := expression.FindStringSubmatchIndex(line[from:])
		if match == nil {
			break
		}
		last := len(match) - 2
		for match[last] < 0 {
			last -= 2
		}
		start, end := from+match[last], from+match[last+1]
		if p.spare != nil && p.spare(line[from+match[2]:start], line[start:end]) {
			// What was spared may hold the next secret: `no token: password=x`.
			from = start
			continue
		}
		out.WriteString(line[copied:start])
		out.WriteString(Mask)
		copied, from = end, end
	}
	return out.String() + line[copied:]
}
