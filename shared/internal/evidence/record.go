package evidence

import (
	"strings"
	"time"
	"unicode"
)

// Program is the emitter of a record.
type Program string

// The programs that are told apart. A pasted line often has an UnknownProgram.
const (
	UnknownProgram Program = ""
	Kernel         Program = "kernel"
	Systemd        Program = "systemd"
	CloudInit      Program = "cloud-init"
	Nodeadm        Program = "nodeadm"
	BootstrapSh    Program = "bootstrap.sh"
	Bottlerocket   Program = "bottlerocket" // pluto, sundog, early-boot-config and the like
	EC2Launch      Program = "ec2launch"
	Kubeadm        Program = "kubeadm"
	Kubelet        Program = "kubelet"
	Containerd     Program = "containerd" // or Docker
	AWSNode        Program = "aws-node"   // ipamd, its entry point and its init container
	CNIPlugin      Program = "cni-plugin"
	KubeProxy      Program = "kube-proxy"
	CoreDNS        Program = "coredns"
	CSIDriver      Program = "csi-driver"
	Authenticator  Program = "authenticator"
	SSMAgent       Program = "ssm-agent"
	Karpenter      Program = "karpenter"
	AutoScaling    Program = "autoscaling"
	EKS            Program = "eks"         // health issues of a cluster, node group or add-on
	Provisioner    Program = "provisioner" // Terraform, eksctl, CloudFormation
	Kubernetes     Program = "kubernetes"  // events and conditions
	OtherProgram   Program = "other"       // named in the log, and none of the above
)

// Level is a record's severity, where its format has one.
type Level int

// The levels, least severe first.
const (
	UnknownLevel Level = iota
	Info
	Warning
	Error
	Fatal
)

// Record is one message, however many lines it took.
type Record struct {
	Source  string // file name
	Line    int    // first line, from 1
	Time    time.Time
	Program Program
	Level   Level
	Windows bool   // it came from a Windows event log or Windows program
	Object  string // what an event or condition is about, such as pod/aws-node-x7k2p
	// Text is the message on one line, out of its wrappers, unescaped and with single spaces.
	Text string
	// Repeats counts like records that were dropped after this one to bound memory.
	Repeats int

	folded string
}

// Has reports whether the record holds the phrase, once both are folded.
func (r *Record) Has(phrase string) bool {
	if r.folded == "" {
		r.folded = Fold(r.Text)
	}
	return strings.Contains(r.folded, Fold(phrase))
}

// Before reports whether r is known to be earlier than other: by time where both have one,
// otherwise by position in the same source.
func (r *Record) Before(other *Record) bool {
	if !r.Time.IsZero() && !other.Time.IsZero() && !r.Time.Equal(other.Time) {
		return r.Time.Before(other.Time)
	}
	return r.Source == other.Source && r.Line < other.Line
}

// Fold drops what quoting, wrapping and pasting change: case, white space, quotes and backslashes.
func Fold(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("\"'`\\‘’“”", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}
