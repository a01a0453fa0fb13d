// Package fault reads, from the wording of an error, how a call failed and what it was calling.
package fault

// Kind is how a call failed.
type Kind string

// The ways in which a call fails.
const (
	NoFault              Kind = ""
	Denied               Kind = "denied"
	Unauthenticated      Kind = "unauthenticated"
	TimedOut             Kind = "timed out"
	Refused              Kind = "refused"
	NoRoute              Kind = "no route"
	NoSuchHost           Kind = "no such host"
	HandshakeTimedOut    Kind = "TLS handshake timed out"
	UntrustedCertificate Kind = "untrusted certificate"
	ClockSkew            Kind = "clock skew"
	ProxyFailed          Kind = "proxy failed"
	Throttled            Kind = "throttled"
	NoCredentials        Kind = "no credentials"
)

// Target is what was being called.
type Target string

// The targets that a node calls.
const (
	UnknownTarget   Target = ""
	EC2             Target = "EC2"
	EKS             Target = "EKS"
	STS             Target = "STS"
	ECR             Target = "ECR"
	S3              Target = "S3"
	SSM             Target = "SSM"
	IMDS            Target = "IMDS"
	PodIdentity     Target = "Pod Identity"
	ClusterEndpoint Target = "cluster endpoint"
	ServiceAddress  Target = "Service address"
	Loopback        Target = "loopback"
)
