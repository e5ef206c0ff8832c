package matrices

import (
	"slices"
	"testing"
)

// A rule for a key that was renamed would silently stop applying.
func TestEveryRuleNamesAKey(t *testing.T) {
	for section, rules := range keyRules {
		_, keys := fieldsOf(section)
		for key := range rules {
			if !slices.Contains(keys, key) {
				t.Errorf("%s has no key %q", section, key)
			}
		}
	}
}
