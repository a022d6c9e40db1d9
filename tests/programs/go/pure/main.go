// Spends SECONDS in a 75/25 split, and then a quarter of that in making garbage.
package main

import (
	"os"
	"strconv"
	"syscall"
	"time"
)

var sink int
var garbage [][]*int

func stir(x, i int) int {
	return (x*x + i) * x // STIR
}

//go:noinline
func hot(turns int) {
	x := sink
	for i := 0; i < 3*turns; i++ {
		x = stir(x, i)
	}
	sink = x
}

//go:noinline
func cold(turns int) {
	x := sink
	for i := 0; i < turns; i++ {
		x = stir(x, i)
	}
	sink = x
}

//go:noinline
func split(turn int) {
	turns := 30000 + turn*7919%65536
	hot(turns) // CALLS
	cold(turns)
}

//go:noinline
func litter(turn int) {
	garbage = append(garbage[:turn%4096], make([]*int, 1024))
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for turn := 0; cpuSeconds() < seconds; turn++ {
		split(turn)
	}
	for turn := 0; turn%64 != 0 || cpuSeconds() < 1.25*seconds; turn++ {
		litter(turn)
	}
}
