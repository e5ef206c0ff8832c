//go:build !linux || !cgo

package guards

import "errors"

func nvidiaCards() ([]*card, error) {
	return nil, errors.New("this build cannot read NVIDIA GPUs, which takes Linux and cgo")
}
