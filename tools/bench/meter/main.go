//go:build unix

// Command meter stands in for the provider that BENCH_PROVIDER names. It runs that, and adds a line with its CPU time
// in nanoseconds and its peak memory in bytes to the file that BENCH_USAGE names.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

func main() {
	provider := exec.CommandContext(context.Background(), os.Getenv("BENCH_PROVIDER"), os.Args[1:]...)
	provider.Stdin, provider.Stdout, provider.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := provider.Run(); err != nil {
		log.Fatal(err)
	}
	ended := provider.ProcessState
	peak := ended.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	file, err := os.OpenFile(os.Getenv("BENCH_USAGE"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = fmt.Fprintln(file, int64(ended.UserTime()+ended.SystemTime()), peak)
	}
	if err != nil {
		log.Fatal(err)
	}
}
