package sandbox

import (
	"io"
	"os/exec"
	"testing"
	"time"
)

func benchmarkEach(b *testing.B, measure func(*testing.B, *world)) {
	for _, name := range append(strongestFirst(), None) {
		b.Run(name, func(b *testing.B) { measure(b, newWorld(b, choose(b, name))) })
	}
}

// againstFloor takes turns between a box and a plain start of the same program.
func againstFloor(b *testing.B, box *Box, output io.Writer, argv ...string) {
	var boxed, plain time.Duration
	for b.Loop() {
		began := time.Now()
		_, err := box.Run(b.Context(), Command{Argv: argv, Stdout: output, Stderr: output})
		check(b, err)
		boxed += time.Since(began)
		began = time.Now()
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdout = output
		check(b, cmd.Run())
		plain += time.Since(began)
	}
	b.ReportMetric(float64(boxed)/float64(b.N), "ns/op")
	b.ReportMetric(float64(boxed)/float64(plain), "x-floor")
}

func BenchmarkRun(b *testing.B) {
	benchmarkEach(b, func(b *testing.B, w *world) { againstFloor(b, w.open(), nil, "/usr/bin/true") })
}

func BenchmarkGigabyte(b *testing.B) {
	benchmarkEach(b, func(b *testing.B, w *world) {
		againstFloor(b, w.open(), io.Discard, "head", "-c", "1000000000", "/dev/zero")
	})
}

func BenchmarkOpen(b *testing.B) {
	benchmarkEach(b, func(b *testing.B, w *world) {
		for b.Loop() {
			w.reopen()
		}
	})
}

func BenchmarkChoose(b *testing.B) {
	benchmarkEach(b, func(b *testing.B, w *world) {
		for b.Loop() {
			choose(b, w.Mechanism.Name)
		}
	})
}
