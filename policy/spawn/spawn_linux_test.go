package spawn

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "runner" {
		tool := Tool(context.Background(), "sh", "-c", "echo started; exec sleep 30")
		tool.Stdout = os.Stdout
		_ = tool.Run()
		return
	}
	os.Exit(m.Run())
}

// endsWith checks that, after end, no process still holds cmd's output open.
func endsWith(t *testing.T, cmd *Cmd, end func()) {
	t.Helper()
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	cmd.Stdout = input
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	input.Close()
	_ = output.SetDeadline(time.Now().Add(10 * time.Second))
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	end()
	_ = cmd.Wait()
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("a process lives on: %v", err)
	}
}

func TestToolsGroupEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	endsWith(t, Tool(ctx, "sh", "-c", "sleep 30 & echo started; wait"), cancel)
}

func TestToolDiesWithTheRunner(t *testing.T) {
	runner := exec.Command(os.Args[0], "runner")
	endsWith(t, runner, func() { _ = runner.Process.Kill() })
}
