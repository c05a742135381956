package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// measureProcess runs the command, and returns a row with its times and memory.
func measureProcess(cmd *exec.Cmd) (row, error) {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return row{}, err
	}
	ended, peak := make(chan struct{}), make(chan int)
	go func() {
		for most := 0; ; {
			most = max(most, residentBytes(fmt.Sprint(cmd.Process.Pid)))
			select {
			case <-ended:
				peak <- most
				return
			case <-time.After(min(10*time.Millisecond+time.Since(start)/50, 200*time.Millisecond)):
			}
		}
	}()
	err := cmd.Wait()
	elapsed := time.Since(start)
	close(ended)
	r := row{Seconds: inSeconds(elapsed), PeakMB: <-peak / 1e6}
	if err != nil {
		const tail = 3000
		return row{}, fmt.Errorf("%s: %w\n%s", cmd, err, output.Bytes()[max(output.Len()-tail, 0):])
	}
	r.CPUSeconds = inSeconds(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime())
	return r, nil
}

func inSeconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// residentBytes returns the resident memory of a process and its descendants. The kernel's own peak figure is unsuitable:
// it leaves out children, and starts from the size of the parent. A process that cannot be read has ended, and counts as
// 0.
func residentBytes(pid string) int {
	var size, pages int
	statm, _ := os.ReadFile("/proc/" + pid + "/statm")
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	total := pages * os.Getpagesize()
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += residentBytes(child)
		}
	}
	return total
}
