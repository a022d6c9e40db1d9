// Two Go functions take turns at calling C briefly, and a third calls C that calls back.
package main

/*
#include <time.h>
extern void calledBack(void);
static __attribute__((noipa)) void first(long n) { for (volatile long i = n; i; i--) {} }
static __attribute__((noipa)) void second(long n) { for (volatile long i = n; i; i--) {} }
static __attribute__((noipa)) int calls_back(void) { calledBack(); return 1; }
*/
import "C"

var sink int

//export calledBack
func calledBack() {
	for i := 0; i < 15000; i++ {
		sink = sink*sink + i
	}
}

//go:noinline
func viaFirst() { C.first(50000) }

//go:noinline
func viaSecond() { C.second(50000) }

//go:noinline
func viaCallback() { C.calls_back() }

func main() {
	for C.clock() < C.CLOCKS_PER_SEC*6/10 {
		viaFirst()
		viaSecond()
		viaCallback()
	}
}
