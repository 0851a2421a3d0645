package cmstore

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestPackedDataJoinsEndToEndAndShowsDamage(t *testing.T) {
	first, err1 := PackJSON(1, 2)
	second, err2 := PackJSON(3)
	packed := slices.Concat(first, second)
	var got []int
	err := errors.Join(err1, err2, Verify(packed), UnpackJSON(packed, func(n int) { got = append(got, n) }))
	if err != nil || !slices.Equal(got, []int{1, 2, 3}) {
		t.Fatalf("got %v, %v", got, err)
	}
	for _, damaged := range [][]byte{nil, packed[:len(packed)-1]} {
		if Verify(damaged) == nil || UnpackJSON(damaged, func(int) {}) == nil {
			t.Errorf("%d bytes pass", len(damaged))
		}
	}
	if Unpack(io.Discard, packed, 6) != nil || Unpack(io.Discard, packed, 5) == nil {
		t.Error("the limit is not kept to the byte")
	}
}

func TestCheckVersion(t *testing.T) {
	none, known, newer := Versioned(0), Versioned(1), Versioned(2)
	if err := CheckVersion(&none, 1); !errors.Is(err, ErrNoVersion) {
		t.Errorf("got %v", err)
	}
	if err := CheckVersion(&known, 1); err != nil {
		t.Error(err)
	}
	if err := CheckVersion(&newer, 1); err == nil || !strings.Contains(err.Error(), "newer release, in format 2") {
		t.Errorf("got %v", err)
	}
}
