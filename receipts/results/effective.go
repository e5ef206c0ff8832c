package results

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"llamasweep/receipts"
)

// SettingChange is a setting that two servers both reported, with different values.
type SettingChange struct {
	Name     string // as in the ledger
	From, To string
}

// SettingChanges lists where two records of settings disagree. A setting that either
// leaves unknown is no disagreement.
func SettingChanges(from, to receipts.Settings) []SettingChange {
	var changes []SettingChange
	a, b := reflect.ValueOf(from), reflect.ValueOf(to)
	for i := range a.NumField() {
		if a.Field(i).IsZero() || b.Field(i).IsZero() {
			continue
		}
		if x, y := reflect.Indirect(a.Field(i)), reflect.Indirect(b.Field(i)); !x.Equal(y) {
			name, _, _ := strings.Cut(a.Type().Field(i).Tag.Get("json"), ",")
			changes = append(changes, SettingChange{name, fmt.Sprint(x), fmt.Sprint(y)})
		}
	}
	return changes
}

// Unpooled says which of a case's launches are left out of its figures because the
// server ran them with other settings, as automatic fitting may. It is "" if none is.
func Unpooled(c *Case) string { return c.derive().unpooled }

// keepOneSetting drops from what is being derived the launches whose effective
// settings differ from the rest. Their work still counts as done, since another
// launch might differ again.
func (d *derived) keepOneSetting() {
	groups := groupByEffective(d.live)
	if len(groups) < 2 {
		return
	}
	kept := groups[0]
	for _, group := range groups[1:] { // the later of equals describes the machine as it is now
		if group.measurements >= kept.measurements {
			kept = group
		}
	}
	var dropped []*Launch
	var differences []string
	for _, group := range groups {
		if group == kept {
			continue
		}
		dropped = append(dropped, group.launches...)
		for _, change := range kept.changesTo(group.launches...) {
			if text := fmt.Sprintf("%s %s in place of %s", change.Name, change.To, change.From); !slices.Contains(differences, text) {
				differences = append(differences, text)
			}
		}
	}
	d.live = slices.DeleteFunc(d.live, func(m *Measurement) bool { return slices.Contains(dropped, m.From) })
	subject := "1 launch is"
	if len(dropped) > 1 {
		subject = fmt.Sprintf("%d launches are", len(dropped))
	}
	d.unpooled = fmt.Sprintf("%s left out for running with %s", subject, strings.Join(differences, ", "))
}

// A launchGroup holds launches whose effective settings agree.
type launchGroup struct {
	launches     []*Launch
	measurements int
}

// groupByEffective groups the server launches behind some measurements, oldest first.
func groupByEffective(measurements []*Measurement) []*launchGroup {
	var groups []*launchGroup
	var group *launchGroup
	var launch *Launch
	for _, m := range measurements {
		if m.From.Ready == nil || m.From.Program != nil {
			continue
		}
		if m.From != launch {
			launch = m.From
			i := slices.IndexFunc(groups, func(g *launchGroup) bool { return len(g.changesTo(launch)) == 0 })
			if i < 0 {
				i, groups = len(groups), append(groups, &launchGroup{})
			}
			group = groups[i]
			group.launches = append(group.launches, launch)
		}
		group.measurements++
	}
	return groups
}

// changesTo lists how any of some launches differs from any of the group's.
func (g *launchGroup) changesTo(others ...*Launch) (changes []SettingChange) {
	for _, own := range g.launches {
		for _, other := range others {
			changes = append(changes, SettingChanges(own.Ready.Effective, other.Ready.Effective)...)
		}
	}
	return changes
}
