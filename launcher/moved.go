package launcher

import (
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/receipts/secrets"
)

// These names have moved to process, identity and secrets, and go once their callers have followed.
type (
	Job    = process.Job
	Exit   = process.Exit
	Hasher = identity.Hasher
)

const (
	FollowChildren = process.FollowChildren
	LeaveChildren  = process.LeaveChildren
)

var (
	Run, Spawn, ErrUnkillable    = process.Run, process.Spawn, process.ErrUnkillable
	NewHasher                    = identity.NewHasher
	Redact, RedactWords, Secrets = secrets.Redact, secrets.RedactWords, secrets.InWords
)
