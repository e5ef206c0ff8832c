package results

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"llamasweep/receipts"
)

// SettingsByName spells the settings that are known, under their names in the ledger.
func SettingsByName(s receipts.Settings) map[string]string {
	named := map[string]string{}
	for field, value := range reflect.ValueOf(s).Fields() {
		if !value.IsZero() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			named[name] = fmt.Sprint(reflect.Indirect(value))
		}
	}
	return named
}

// A launchGroup holds launches whose effective settings agree, wherever two of them
// know one.
type launchGroup struct {
	settings     map[string]string
	launches     []*Launch
	measurements int
	deepest      int
}

// differences says in what other settings depart from the group's.
func (g *launchGroup) differences(other map[string]string) (differences []string) {
	for name, value := range other {
		switch own, known := g.settings[name]; {
		case !known || own == value:
		case name == "wrapper_added": // its text may be private, and this goes into posts
			differences = append(differences, "other flags from the wrapper")
		default:
			differences = append(differences, fmt.Sprintf("%s %s in place of %s", name, value, own))
		}
	}
	return differences
}

// groupByEffective groups the server launches behind some measurements, oldest first.
func groupByEffective(measurements []*Measurement) (groups []*launchGroup) {
	for _, own := range Groups(measurements, func(m *Measurement) *Launch { return m.From }) {
		launch := own[0].From
		if launch.Ready == nil || launch.Program != nil {
			continue
		}
		effective := SettingsByName(launch.Ready.Effective)
		i := slices.IndexFunc(groups, func(g *launchGroup) bool { return len(g.differences(effective)) == 0 })
		if i < 0 {
			i, groups = len(groups), append(groups, &launchGroup{settings: effective})
		}
		group := groups[i]
		maps.Copy(group.settings, effective)
		group.launches = append(group.launches, launch)
		group.measurements += len(own)
		for _, m := range own {
			group.deepest = max(group.deepest, m.Depth)
		}
	}
	return groups
}

// keepOneSetting drops from what is being derived the launches that the server ran
// with other settings, as automatic fitting may. It keeps those that went deepest, and
// among them most of the work. The rest still counts as done, since another launch
// might differ again.
func (d *derived) keepOneSetting() {
	if len(d.live) == 0 || d.live[0].From == d.live[len(d.live)-1].From {
		return
	}
	groups := groupByEffective(d.live)
	if len(groups) < 2 {
		return
	}
	slices.Reverse(groups) // the later of equals describes the machine as it is now
	kept := slices.MaxFunc(groups, func(a, b *launchGroup) int {
		return cmp.Or(a.deepest-b.deepest, a.measurements-b.measurements)
	})
	var dropped []*Launch
	var differences []string
	for _, group := range groups {
		if group != kept {
			dropped = append(dropped, group.launches...)
			differences = append(differences, kept.differences(group.settings)...)
		}
	}
	d.live = slices.DeleteFunc(d.live, func(m *Measurement) bool { return slices.Contains(dropped, m.From) })
	subject := "1 launch is"
	if len(dropped) > 1 {
		subject = fmt.Sprintf("%d launches are", len(dropped))
	}
	slices.Sort(differences)
	d.unpooled = fmt.Sprintf("%s left out for running with %s", subject, strings.Join(slices.Compact(differences), ", "))
}
