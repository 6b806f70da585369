package policy

import "testing"

func TestAllowHost(t *testing.T) {
	list := []string{"Example.com", "pypi.org:443", "[::1]:8080", "10.0.0.1", "fd00::2"}
	for address, want := range map[[2]string]bool{
		{"example.com", "22"}: true, {"EXAMPLE.COM.", "443"}: true, {"pypi.org", "443"}: true, {"0:0::1", "8080"}: true,
		{"::ffff:10.0.0.1", "1"}: true, {"fd00::2", "80"}: true,
		{"www.example.com", "443"}: false, {"example.com.other.test", "443"}: false, {"pypi.org", "80"}: false, {"::1", "80"}: false, {"", ""}: false,
	} {
		if got := AllowHost(list, address[0], address[1]) == nil; got != want {
			t.Errorf("%v: allowed is %v", address, got)
		}
	}
	for _, entry := range list {
		if err := CheckHost(entry); err != nil {
			t.Error(err)
		}
	}
	for _, entry := range []string{"", "https://a.test", "*.a.test", "a.test:", "a.test:0", "a.test:080", "a.test:http", "a b.test", "bücher.test", "a..test", "me@a.test"} {
		if CheckHost(entry) == nil {
			t.Errorf("%q passes", entry)
		}
	}
}

func FuzzAnEntryAllowsItsOwnAddress(f *testing.F) {
	for _, seed := range []string{"a.test:443", "[::1]:80", "::1", "A.test."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		host, port := splitHost(entry)
		if CheckHost(entry) == nil && (AllowHost([]string{entry}, host, port) != nil || AllowHost([]string{entry}, "x"+host, port) == nil) {
			t.Errorf("%q is read as %q and %q", entry, host, port)
		}
	})
}
