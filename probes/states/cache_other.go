//go:build !linux

package states

import "os"

// dropCached does nothing, since only Linux takes such advice.
func dropCached(*os.File) {}
