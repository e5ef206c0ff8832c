package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"llamasweep/receipts/secrets"
)

// Commit is one commit of a repository.
type Commit struct {
	Hash    string `json:"commit"`
	Subject string `json:"subject"`
}

// History lists the commits from one ref of a repository to a later one, with both. Each
// is a parent of the next: its first parent, wherever that descends from the first ref.
func (b Builder) History(ctx context.Context, spec Spec, from, to string) (_ []Commit, err error) {
	m := b.start(spec).mirror
	defer func() {
		if err != nil {
			err = errors.New(secrets.Redact(m.withoutCredentials(err.Error())))
		}
	}()
	first, err := m.fetch(ctx, from)
	if err != nil {
		return nil, err
	}
	next, err := m.fetch(ctx, to)
	if err != nil {
		return nil, err
	}
	if first == next {
		return nil, fmt.Errorf("%s and %s are the same commit", from, to)
	}
	const format = "--format=%H %P%x00%s"
	later, err := m.git(ctx, "log", "--no-show-signature", "--ancestry-path", format, first+".."+next)
	if err != nil {
		return nil, err
	}
	if later == "" {
		return nil, fmt.Errorf("%s does not descend from %s; give the older commit first, and fetch the whole history of a shallow clone", to, from)
	}
	oldest, err := m.git(ctx, "log", "--no-show-signature", "-1", format, first)
	if err != nil {
		return nil, err
	}
	subjects, parents := map[string]string{}, map[string][]string{}
	for line := range strings.SplitSeq(later+"\n"+oldest, "\n") {
		family, subject, _ := strings.Cut(line, "\x00")
		hashes := strings.Fields(family)
		subjects[hashes[0]], parents[hashes[0]] = subject, hashes[1:]
	}
	listed := func(hash string) bool { _, ok := subjects[hash]; return ok }
	commits := []Commit{{next, subjects[next]}}
	for next != first {
		next = parents[next][slices.IndexFunc(parents[next], listed)]
		commits = append(commits, Commit{next, subjects[next]})
	}
	slices.Reverse(commits)
	return commits, nil
}
