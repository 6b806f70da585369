package chain

import (
	"flag"
	"testing"
)

// TestMain fixes the seed of the property tests. Pass -rapid.seed for another.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}
